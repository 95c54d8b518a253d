"""Run `artree` and `mlvae` commands, given as JSON, with the same noise in every process."""

import json
import sys

import torch

from hf_mlvae_artree.cli.artree import artree
from hf_mlvae_artree.cli.mlvae import mlvae


def without_noise(values):
    """In place of `exponential_`, by which a vote-tree draws its trees."""
    return values.fill_(1)


def run_commands(commands):
    for program, *arguments in commands:
        {"artree": artree, "mlvae": mlvae}[program](arguments, standalone_mode=False)


if __name__ == "__main__":
    torch.randn_like, torch.Tensor.exponential_ = torch.ones_like, without_noise
    run_commands(json.loads(sys.argv[1]))
