"""Running the audits over a log."""
