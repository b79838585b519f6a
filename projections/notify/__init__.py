"""What people should be told of, and when: decided from the log alone, in log time."""
