"""Write with a frozen language model, which supplies the grammar while the ml-VAE says what to write."""
