"""Every question that the command line and the client ask, answered from a log or by a server."""
