from .mlvae import mlvae as artree
