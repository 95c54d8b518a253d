"""What the `train` commands do."""
