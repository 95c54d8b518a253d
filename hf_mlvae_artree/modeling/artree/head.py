"""The classifier on top of the sentence vectors."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...configuration.artree import ARTreeConfig
from ..layers import Dropout, Linear
from ..ops.matmul import at_least_float32


class Head(nn.Module):
    """An MLP. For a pair it reads [first; second; |first - second|; first * second]."""

    depends_on_labels = True

    def __init__(self, config: ARTreeConfig) -> None:
        super().__init__()
        self.pairs = config.sentence_pairs
        inputs = config.hidden_size * (4 if self.pairs else 1)
        norm = BatchNorm if config.head_batch_norm else nn.Identity
        self.input_norm, self.hidden_norm = norm(inputs), norm(config.head_size)
        self.hidden = Linear(inputs, config.head_size)
        self.output = Linear(config.head_size, config.num_labels)
        self.dropout = Dropout(config.dropout)

    def forward(self, vectors: Tensor) -> Tensor:
        """(texts, hidden) -> (examples, labels)."""
        if self.pairs:
            first, second = vectors.unflatten(0, (-1, 2)).unbind(1)
            vectors = torch.cat([first, second, (first - second).abs(), first * second], dim=1)
        hidden = self.hidden(self.dropout(self.input_norm(vectors))).relu()
        return at_least_float32(self.output(self.dropout(self.hidden_norm(hidden))))

    @torch.no_grad()
    def rescale(self, scale: float) -> None:
        """Multiply the logits by `scale`."""
        self.output.weight.mul_(scale)
        self.output.bias.mul_(scale)

    def without_noise(self, vectors: Tensor) -> Tensor:
        """As in evaluation mode, so that a sampled tree's reward is the tree's doing and not dropout's."""
        training = self.training
        try:
            return self.eval()(vectors)
        finally:
            self.train(training)


class BatchNorm(nn.BatchNorm1d):
    """Takes a batch of one row too, such as the last of an epoch, by using the running statistics."""

    def forward(self, input: Tensor) -> Tensor:
        input = input.to(self.weight.dtype)
        if not self.training or len(input) > 1:
            return super().forward(input)
        return functional.batch_norm(input, self.running_mean, self.running_var, self.weight, self.bias, eps=self.eps)
