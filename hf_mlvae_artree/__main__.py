"""`python -m hf_mlvae_artree artree|mlvae ...`, as `accelerate launch -m` needs."""

import click

from .cli.artree import artree
from .cli.mlvae import mlvae

if __name__ == "__main__":
    click.Group(commands=[artree, mlvae], help="Train and use AR-Tree and ml-VAE models.")()
