"""The latent layers: what the code's posterior and prior are, and what training pays for the gap between them."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ...configuration.mlvae import MLVAEConfig
from ..layers import Linear, mlp
from ..ops.matmul import at_least_float32


class Gaussian(NamedTuple):
    """Independent normal distributions. A posterior has the shape (batch, layers, latent), with z1 first."""

    mean: Tensor
    log_variance: Tensor

    def draw(self, noise: Tensor) -> Tensor:
        """Turn standard normal noise into a sample."""
        return self.mean + (0.5 * self.log_variance).exp() * noise

    def log_density(self, value: Tensor) -> Tensor:
        """Summed over the last dimension."""
        distance = (value - self.mean).square() * (-self.log_variance).exp()
        return -0.5 * (distance + self.log_variance + _LOG_TWO_PI).sum(-1)

    def kl(self, other: "Gaussian") -> Tensor:
        """KL(self || other), summed over the last dimension."""
        log_ratio = self.log_variance - other.log_variance
        distance = (self.mean - other.mean).square() * (-other.log_variance).exp()
        return 0.5 * (log_ratio.exp() + distance - 1 - log_ratio).sum(-1)


_LOG_TWO_PI = 1.8378770664093453


class Latent(nn.Module):
    """The interface of every kind of latent."""

    def posterior(self, features: Tensor) -> Gaussian:
        """q(z|x) for each layer, from the encoder's features."""
        raise NotImplementedError

    def sample_prior(self, noise: Tensor) -> Tensor:
        """Turn standard normal noise, (batch, layers, latent), into codes for the decoder, (batch, latent)."""
        raise NotImplementedError

    def kl(self, posterior: Gaussian, sample: Tensor) -> Tensor | None:
        """Each layer's KL, (batch, layers), if the prior has a density."""
        return None

    def penalty(self, sample: Tensor, kl: Tensor | None, kl_scale: float) -> Tensor:
        """What training adds to the mean reconstruction loss."""
        raise NotImplementedError


class GaussianChain(Latent):
    """z_top ~ N(0, I), and each layer below is Gaussian given the one above."""

    def __init__(self, config: MLVAEConfig) -> None:
        super().__init__()
        self.config = config
        features, size, upper = config.encoder_size, config.latent_size, range(config.variant.layers - 1)
        self.posteriors = nn.ModuleList(
            [Linear(features, 2 * size), *(mlp(features, features, 2 * size) for _ in upper)]
        )
        self.priors = nn.ModuleList(mlp(size, features, 2 * size) for _ in upper)

    def posterior(self, features: Tensor) -> Gaussian:
        return gaussian(torch.stack([layer(features) for layer in self.posteriors], dim=1))

    def prior(self, sample: Tensor) -> Gaussian:
        """p(z_k | z_k+1) for each layer of a sample."""
        lower = [layer(sample[:, above]) for above, layer in enumerate(self.priors, 1)]
        return gaussian(torch.stack([*lower, sample.new_zeros(len(sample), 2 * sample.shape[2])], dim=1))

    def sample_prior(self, noise: Tensor) -> Tensor:
        code = noise[:, -1]
        for index in reversed(range(len(self.priors))):
            code = gaussian(self.priors[index](code)).draw(noise[:, index])
        return code

    def kl(self, posterior: Gaussian, sample: Tensor) -> Tensor:
        return posterior.kl(self.prior(sample))

    def penalty(self, sample: Tensor, kl: Tensor | None, kl_scale: float) -> Tensor:
        assert kl is not None
        # Free bits apply to each paragraph, not to the batch's mean, so splitting a batch leaves the gradient alone.
        return kl_scale * self.config.kl_weight * kl.clamp(min=self.config.free_bits).sum(1).mean()


def gaussian(parameters: Tensor) -> Gaussian:
    """From a layer's output: the means, and then the log variances."""
    mean, log_variance = at_least_float32(parameters).chunk(2, dim=-1)
    return Gaussian(mean, 10 * torch.tanh(log_variance / 10))  # bounded, so that exp cannot overflow
