"""The figures of `mlvae evaluate`."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from ..metrics.bleu import Bleu, SelfBleu
from ..metrics.diversity import Diversity, nearest_texts
from ..metrics.latent import MutualInformation, active_units
from ..metrics.perplexity import Perplexity
from ..modeling.base import IGNORED_LABEL
from ..modeling.batching import map_by_length, pad
from ..modeling.mlvae.latent import Gaussian, GaussianChain
from ..text.limits import tokenize
from .latent_space import LatentSpace

_BATCH_TOKENS = 8192
_FEWEST_ROWS = 5  # of a batch: a step of the LSTM takes about as long for these as for one


@torch.no_grad()
def likelihood_figures(space: LatentSpace, columns: dict[str, list[str]], samples: int, seed: int) -> dict[str, Any]:
    """Score texts with `samples` codes for each. A figure that the variant does not have is left out."""
    model, tokenizer = space.model, space.tokenizer
    if model.config.conditional != ("condition" in columns):
        raise ValueError("--condition-column must be given for a conditional model, and only for one.")
    rows = tokenize(tokenizer, columns["text"])
    generator = torch.Generator().manual_seed(seed)

    def log_likelihood(codes: Tensor) -> Tensor:
        """(draws, texts, latent) -> (2, draws, texts): log p(x|z), and what its outline costs, if it has one."""
        repeated, flat = rows * len(codes), codes.flatten(0, 1)

        def run(batch: list[int]) -> Tensor:
            input_ids = pad([repeated[index] for index in batch], tokenizer).to(model.device)
            labels = input_ids.masked_fill(input_ids == tokenizer.pad_token_id, IGNORED_LABEL)
            output = model(input_ids, labels=labels, latent=flat[batch], output_logits=False)
            return torch.stack(
                [-output.reconstruction, 0 * output.reconstruction if output.kl is None else output.kl], 1
            )

        tokens = max(_BATCH_TOKENS, _FEWEST_ROWS * max(map(len, rows)))
        return map_by_length(run, repeated, tokens).T.unflatten(1, codes.shape[:2])

    def perplexity(log_probabilities: Tensor) -> dict[str, float]:
        # A text that was cut counts only the words that were scored.
        words = [len(text.split()) for text in tokenizer.batch_decode(rows, skip_special_tokens=True)]
        tokens = [len(row) - 1 for row in rows]
        return Perplexity().compute(log_probabilities=log_probabilities, words=words, tokens=tokens)

    figures: dict[str, Any] = {"texts": len(rows)}
    if not model.model.has_latent:
        return figures | perplexity(log_likelihood(model.model.sample_prior(len(rows))[None])[0, 0])

    encoder_rows = tokenize(space.encoder_tokenizer, columns.get("condition", columns["text"]))

    def encode(batch: list[int]) -> Tensor:
        input_ids = pad([encoder_rows[index] for index in batch], space.encoder_tokenizer).to(model.device)
        return torch.stack(model.model.posterior(input_ids), dim=1)

    posterior = Gaussian(*map_by_length(encode, encoder_rows).to(model.device).unbind(1))
    draws = [
        posterior.draw(torch.randn(posterior.mean.shape, generator=generator).to(model.device)) for _ in range(samples)
    ]
    chain = model.model.latent
    has_density = isinstance(chain, GaussianChain)
    likelihoods, outline_costs = log_likelihood(torch.stack(draws[: None if has_density else 1])[:, :, 0])
    if isinstance(chain, GaussianChain):
        layer_kl = torch.stack([chain.kl(posterior, draw) for draw in draws]).mean((0, 1))
        ratios = torch.stack([(chain.prior(z).log_density(z) - posterior.log_density(z)).sum(1) for z in draws]).cpu()
        # Given a condition, q is the model's own p(z | condition): weights would cancel it.
        weighted = likelihoods - outline_costs + (0 if model.config.conditional else ratios)
        kl = layer_kl.sum().item() + outline_costs.mean().item()
        figures |= perplexity(weighted.logsumexp(0) - math.log(samples)) | {
            "importance_samples": samples,
            "elbo": likelihoods.mean().item() - kl,
            "kl": kl,
            "layer_kl": layer_kl.tolist(),
        }
        if model.outliner is not None:
            figures["sentence_kl"] = outline_costs.mean().item()

    # Each text takes the code of the one before it in a random cycle, so that none keeps its own.
    cycle = torch.randperm(len(rows), generator=generator)
    shuffled = draws[0][cycle.roll(1)[cycle.argsort()], 0]
    mean, log_variance = (values.float().cpu().numpy() for values in posterior)
    units = active_units(mean).tolist()
    return figures | {
        "reconstruction": -likelihoods.mean().item(),
        "reconstruction_with_shuffled_codes": -log_likelihood(shuffled[None])[0].mean().item(),
        **MutualInformation().compute(mean=mean[:, 0], log_variance=log_variance[:, 0], seed=seed),
        "active_units": sum(units),
        "layer_active_units": units,
    }


def sample_figures(
    space: LatentSpace, columns: dict[str, list[str]], count: int, seed: int, training: Iterable[str] | None
) -> dict[str, Any]:
    """Write `count` paragraphs, and compare them with the texts, with each other and, if given, with `training`."""
    references = columns["text"]
    if "condition" in columns:
        conditions = [columns["condition"][index % len(references)] for index in range(count)]
        written = space.sample(count, conditions, seed=seed)
    else:
        written = space.sample(count, seed=seed)
    figures = {"generated": count} | Bleu().compute(predictions=written, against=references)
    figures |= SelfBleu().compute(predictions=written) | Diversity().compute(predictions=written)
    if training is not None:
        nearest = nearest_texts(written, training)
        figures |= {"copies": sum(match["is_copy"] for match in nearest) / count, "nearest": nearest}
    return figures
