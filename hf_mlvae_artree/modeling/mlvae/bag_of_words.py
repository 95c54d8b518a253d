"""The helper loss that keeps the code in use: predict the paragraph's tokens from the code alone."""

import torch
from torch import Tensor, nn

from ...configuration.mlvae import MLVAEConfig
from ..layers import Linear, with_rows
from ..ops.matmul import at_least_float32

# Adam moves a weight by about its learning rate a step, and log-frequencies span ten nats. Unless the bias gets there
# quickly, the code is spent on them.
_BIAS_GAIN = 20.0


class BagOfWords(nn.Module):
    """A softmax over the vocabulary, with weights of its own: shared with the decoder's, it makes both worse."""

    def __init__(self, config: MLVAEConfig) -> None:
        super().__init__()
        self.output = Linear(config.latent_size, config.vocab_size)

    def resize_vocabulary(self, size: int) -> None:
        """A new token is as rare as the rarest, whatever the code."""
        old = self.output
        if size != old.out_features:
            bias = with_rows(old.bias.detach(), size)
            bias[old.out_features :] = old.bias.detach().min()
            old.weight = nn.Parameter(with_rows(old.weight.detach(), size), old.weight.requires_grad)
            old.bias, old.out_features = nn.Parameter(bias, old.bias.requires_grad), size

    @torch.no_grad()
    def start_at(self, logits: Tensor) -> None:
        """Give a code of zeros these (vocabulary,) logits."""
        self.output.bias.copy_(logits / (1 + _BIAS_GAIN))

    def log_probabilities(self, latent: Tensor) -> Tensor:
        """(paragraphs, latent) -> (paragraphs, vocabulary)."""
        return (at_least_float32(self.output(latent)) + _BIAS_GAIN * self.output.bias).log_softmax(1)

    def logit_offsets(self, latent: Tensor) -> Tensor:
        """How much each token's log probability gains over that for the prior's centre."""
        return self.log_probabilities(latent) - self.log_probabilities(latent.new_zeros(1, latent.shape[1]))

    def forward(self, latent: Tensor, paragraphs: Tensor, token_ids: Tensor) -> Tensor:
        """The mean over paragraphs of -log p(tokens | code). `paragraphs` says whose each token is."""
        token_ids = token_ids.clamp(max=self.output.out_features - 1)
        places = paragraphs * self.output.out_features + token_ids
        return -self.log_probabilities(latent).flatten().index_select(0, places).sum() / len(latent)
