"""Label texts with a saved classifier, and explain the labels."""
