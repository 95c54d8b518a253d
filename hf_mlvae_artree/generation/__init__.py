"""Turn texts into an ml-VAE's codes, and codes into texts."""
