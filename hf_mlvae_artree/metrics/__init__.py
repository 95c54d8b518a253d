"""`evaluate` metrics that need no network."""
