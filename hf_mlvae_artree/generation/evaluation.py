"""The metrics of `mlvae evaluate`."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from transformers import PreTrainedTokenizerFast

from ..metrics.bleu import Bleu, SelfBleu
from ..metrics.diversity import Diversity, nearest_texts
from ..metrics.latent import MutualInformation, active_units
from ..metrics.perplexity import Perplexity
from ..modeling.base import IGNORED_LABEL
from ..modeling.batching import map_by_length, pad
from ..modeling.mlvae.latent import Gaussian, GaussianChain
from ..modeling.mlvae.models import MLVAEForCausalLM
from ..text.limits import tokenize

_BATCH_TOKENS = 8192
_FEWEST_ROWS = 5  # of a batch: a step of the LSTM takes about as long for these as for one


@torch.no_grad()
def likelihood_metrics(
    model: MLVAEForCausalLM,
    tokenizer: PreTrainedTokenizerFast,
    encoder_tokenizer: PreTrainedTokenizerFast,
    texts: list[str],
    conditions: list[str] | None,
    samples: int,
    seed: int,
) -> dict[str, Any]:
    """Score texts with `samples` codes for each. A metric that the variant does not have is left out."""
    if model.config.conditional != (conditions is not None):
        raise ValueError("Conditions (--condition-column) must be given for a conditional model, and only for one.")
    rows = tokenize(tokenizer, texts)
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
        # A text that was truncated counts only the words that were scored.
        words = [len(text.split()) for text in tokenizer.batch_decode(rows, skip_special_tokens=True)]
        tokens = [len(row) - 1 for row in rows]
        return Perplexity().compute(log_probabilities=log_probabilities, words=words, tokens=tokens)

    metrics: dict[str, Any] = {"texts": len(rows)}
    if not model.model.has_latent:
        return metrics | perplexity(log_likelihood(model.model.sample_prior(len(rows))[None])[0, 0])

    encoder_rows = tokenize(encoder_tokenizer, conditions or texts)

    def encode(batch: list[int]) -> Tensor:
        input_ids = pad([encoder_rows[index] for index in batch], encoder_tokenizer).to(model.device)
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
        metrics |= perplexity(weighted.logsumexp(0) - math.log(samples)) | {
            "importance_samples": samples,
            "elbo": likelihoods.mean().item() - kl,
            "kl": kl,
            "layer_kl": layer_kl.tolist(),
        }
        if model.outliner is not None:
            metrics["sentence_kl"] = outline_costs.mean().item()

    # Each text takes the code of the one before it in a random cycle, so that none keeps its own.
    cycle = torch.randperm(len(rows), generator=generator)
    shuffled = draws[0][cycle.roll(1)[cycle.argsort()], 0]
    mean, log_variance = (values.float().cpu().numpy() for values in posterior)
    units = active_units(mean).tolist()
    return metrics | {
        "reconstruction": -likelihoods.mean().item(),
        "reconstruction_with_shuffled_codes": -log_likelihood(shuffled[None])[0].mean().item(),
        **MutualInformation().compute(mean=mean[:, 0], log_variance=log_variance[:, 0], seed=seed),
        "active_units": sum(units),
        "layer_active_units": units,
    }


def sample_metrics(written: list[str], references: list[str], training: Iterable[str] | None) -> dict[str, Any]:
    """Compare written paragraphs with real texts, with each other and, if given, with the training texts."""
    metrics = {"generated": len(written)} | Bleu().compute(predictions=written, against=references)
    metrics |= SelfBleu().compute(predictions=written) | Diversity().compute(predictions=written)
    if training is not None:
        nearest = nearest_texts(written, training)
        metrics |= {"copies": sum(match["is_copy"] for match in nearest) / len(written), "nearest": nearest}
    return metrics
