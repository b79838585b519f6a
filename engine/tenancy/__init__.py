"""What someone who may see only some namespaces is shown of a log."""
