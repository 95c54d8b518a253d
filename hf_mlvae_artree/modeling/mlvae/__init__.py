"""ml-VAE (Shen et al. 2019, arXiv:1902.00154)."""
