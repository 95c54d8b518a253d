"""Latents that are matched to their prior by an adversary, in place of a KL.

Each player's loss sees the other players detached, so their sum trains them all with one optimiser.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...configuration.mlvae import MLVAEConfig
from ..layers import Linear, mlp, weight_and_bias
from ..ops.matmul import at_least_float32, linear
from .latent import Gaussian, Latent

_CODE_LOG_VARIANCE = -4.0  # a little fixed noise on the codes keeps the decoder smooth
_GRADIENT_PENALTY = 10.0  # as in Gulrajani et al. (2017)
_MEAN_WEIGHT = 0.3  # enough to keep the two means within a third of a unit
# The encoder's share of ARAE's critic's gradient. With all of it, encoder and generator settle on a single code.
_ENCODER_SHARE = 0.01


class AdversarialLatent(Latent):
    """A code of fixed variance, and a network that tells codes from the prior's samples."""

    def __init__(self, config: MLVAEConfig) -> None:
        super().__init__()
        self.config = config
        self.project = Linear(config.encoder_size, config.latent_size)
        self.adversary = mlp(config.latent_size, config.encoder_size, 1)

    def posterior(self, features: Tensor) -> Gaussian:
        mean = self._shape(at_least_float32(self.project(features)))[:, None]
        return Gaussian(mean, torch.full_like(mean, _CODE_LOG_VARIANCE))

    def _shape(self, codes: Tensor) -> Tensor:
        return codes

    def _judge(self, codes: Tensor) -> Tensor:
        """Return the adversary's output, with gradients for the codes but not for the adversary."""
        first, _, last = self.adversary
        return _detached(last, _detached(first, codes).relu())


class AAELatent(AdversarialLatent):
    """A discriminator matches the codes to N(0, I) (Makhzani et al. 2015)."""

    def sample_prior(self, noise: Tensor) -> Tensor:
        return noise[:, 0]

    def penalty(self, sample: Tensor, kl: Tensor | None, kl_scale: float) -> Tensor:
        codes = sample[:, 0]
        drawn = torch.randn_like(codes)
        discriminator = functional.softplus(self.adversary(codes.detach())) + functional.softplus(
            -self.adversary(drawn)
        )
        encoder = functional.softplus(-self._judge(codes))
        return self.config.adversarial_weight * ((discriminator + encoder).mean() + _mean_gap(codes, drawn))


class ARAELatent(AdversarialLatent):
    """A Wasserstein critic matches codes on a sphere to those of a learned generator (Zhao et al. 2018)."""

    def __init__(self, config: MLVAEConfig) -> None:
        super().__init__(config)
        self.generator = mlp(config.latent_size, config.encoder_size, config.latent_size)

    def _shape(self, codes: Tensor) -> Tensor:
        return functional.rms_norm(codes, codes.shape[-1:])

    def sample_prior(self, noise: Tensor) -> Tensor:
        return self._shape(at_least_float32(self.generator(noise[:, 0])))

    def penalty(self, sample: Tensor, kl: Tensor | None, kl_scale: float) -> Tensor:
        codes, generated = sample[:, 0], self.sample_prior(torch.randn_like(sample))
        with torch.enable_grad():
            between = torch.lerp(codes, generated, torch.rand_like(codes[:, :1])).detach().requires_grad_()
            (slope,) = torch.autograd.grad(self.adversary(between).sum(), between, create_graph=True)
        steepness = (slope.norm(dim=1, keepdim=True) - 1).square()
        critic = self.adversary(generated.detach()) - self.adversary(codes.detach()) + _GRADIENT_PENALTY * steepness
        players = _ENCODER_SHARE * self._judge(codes) - self._judge(generated)
        return self.config.adversarial_weight * ((critic + players).mean() + _mean_gap(codes.detach(), generated))


def _mean_gap(codes: Tensor, drawn: Tensor) -> Tensor:
    """Return a loss on the squared distance between the two means, without which the players circle and never meet.

    It multiplies the differences of distinct rows alone, so a small batch does not shrink the codes.
    """
    differences = codes - drawn
    products = differences.sum(0).square().sum() - differences.square().sum()
    return _MEAN_WEIGHT * products / max(len(codes) * (len(codes) - 1), 1)


def _detached(layer: nn.Module, inputs: Tensor) -> Tensor:
    weight, bias = weight_and_bias(layer)
    return linear(inputs, weight.detach(), None if bias is None else bias.detach())
