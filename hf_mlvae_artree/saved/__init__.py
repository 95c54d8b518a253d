"""Find a saved model, and open it. Prediction needs this, and nothing of training."""
