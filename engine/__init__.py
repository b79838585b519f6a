"""All of schedlog's I/O: the log, its servers and the command line."""
