"""The recipe of `mlvae train`."""
