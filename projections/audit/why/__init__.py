"""Why a job waited, and who stopped it."""
