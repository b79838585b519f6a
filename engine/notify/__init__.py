"""`schedlog notify`: follows a log, and posts what is due to webhooks."""
