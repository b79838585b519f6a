"""YuniKorn: following the scheduler's event feed, and writing states back to Applications."""
