"""The figures of `mlvae evaluate`."""

import math
from typing import Any

import torch
from torch import Tensor

from ..data.corpus import to_dataset
from ..data.source import Source
from ..metrics.latent import MutualInformation, active_units
from ..metrics.perplexity import Perplexity
from ..modeling.mlvae.latent import Gaussian, GaussianChain
from ..modeling.mlvae.models import IGNORED_LABEL
from ..tokenization import tokenize
from .batching import map_by_length, pad
from .latent_space import LatentSpace


@torch.no_grad()
def evaluate_generator(space: LatentSpace, source: Source, split: str | None, samples: int, seed: int) -> dict[str, Any]:
    """Score a split with `samples` codes for each text. A figure that the variant does not have is left out."""
    model, tokenizer = space.model, space.tokenizer
    if model.config.conditional != (source.condition_column is not None):
        raise ValueError("--condition-column must be given for a conditional model, and only for one.")
    columns = to_dataset(source, source.choose_split(split), None)[:]
    rows = tokenize(tokenizer, columns["text"])
    encoder_rows = tokenize(tokenizer, columns["condition"]) if model.config.conditional else rows
    generator = torch.Generator().manual_seed(seed)

    def log_likelihood(codes: Tensor) -> Tensor:
        def run(batch: list[int]) -> Tensor:
            input_ids = pad([rows[index] for index in batch], tokenizer).to(model.device)
            labels = input_ids.masked_fill(input_ids == tokenizer.pad_token_id, IGNORED_LABEL)
            return -model(input_ids, labels=labels, latent=codes[batch], output_logits=False).reconstruction

        return map_by_length(run, rows)

    def perplexity(log_probabilities: Tensor) -> dict[str, float]:
        # A text that was cut counts only the words that were scored.
        words = [len(text.split()) for text in tokenizer.batch_decode(rows, skip_special_tokens=True)]
        tokens = [len(row) - 1 for row in rows]
        return Perplexity().compute(log_probabilities=log_probabilities, words=words, tokens=tokens)

    figures: dict[str, Any] = {"texts": len(rows)}
    if not model.model.has_latent:
        return figures | perplexity(log_likelihood(model.model.sample_prior(len(rows))))

    def encode(batch: list[int]) -> Tensor:
        input_ids = pad([encoder_rows[index] for index in batch], tokenizer).to(model.device)
        return torch.stack(model.model.posterior(input_ids), dim=1)

    posterior = Gaussian(*map_by_length(encode, encoder_rows).to(model.device).unbind(1))
    draws = [
        posterior.draw(torch.randn(posterior.mean.shape, generator=generator).to(model.device)) for _ in range(samples)
    ]
    chain = model.model.latent
    has_density = isinstance(chain, GaussianChain)
    likelihoods = torch.stack([log_likelihood(draw[:, 0]) for draw in draws[: None if has_density else 1]])
    if isinstance(chain, GaussianChain):
        layer_kl = torch.stack([chain.kl(posterior, draw) for draw in draws]).mean((0, 1))
        ratios = torch.stack([(chain.prior(z).log_density(z) - posterior.log_density(z)).sum(1) for z in draws]).cpu()
        # Given a condition, q is the model's own p(z | condition): weights would cancel it.
        weighted = likelihoods if model.config.conditional else likelihoods + ratios
        figures |= perplexity(weighted.logsumexp(0) - math.log(samples)) | {
            "importance_samples": samples,
            "elbo": (likelihoods.mean() - layer_kl.sum()).item(),
            "kl": layer_kl.sum().item(),
            "layer_kl": layer_kl.tolist(),
        }

    # Each text takes the code of the one before it in a random cycle, so that none keeps its own.
    cycle = torch.randperm(len(rows), generator=generator)
    shuffled = draws[0][cycle.roll(1)[cycle.argsort()], 0]
    mean, log_variance = (values.float().cpu().numpy() for values in posterior)
    units = active_units(mean).tolist()
    return figures | {
        "reconstruction": -likelihoods.mean().item(),
        "reconstruction_with_shuffled_codes": -log_likelihood(shuffled).mean().item(),
        **MutualInformation().compute(mean=mean[:, 0], log_variance=log_variance[:, 0], seed=seed),
        "active_units": sum(units),
        "layer_active_units": units,
    }
