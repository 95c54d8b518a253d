"""Using a trained model on text."""
