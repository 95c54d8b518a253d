"""Give a new ml-VAE a useful code before its decoder is trained.

The mean path, the latent layers and the bag-of-words head make a small topic model by themselves. It reads a text in
a fiftieth of the decoder's time, so in a minute it sees more texts than the decoder may in the whole run.
"""

import logging
from itertools import chain, count

import torch
from transformers import PreTrainedTokenizerFast

from ..inference.batching import pad
from ..modeling.mlvae.models import MLVAEForCausalLM
from ..modeling.mlvae.paragraphs import readable, split_paragraphs
from .splits import Splits

logger = logging.getLogger(__name__)

_LEARNING_RATE, _BATCH, _EPOCHS, _MOST_STEPS = 5e-3, 64, 8, 2000


def start_from_topics(
    model: MLVAEForCausalLM, tokenizer: PreTrainedTokenizerFast, splits: Splits, run_steps: int, steps: int | None
) -> None:
    """Train those parts, if the model has them, on the tokenized texts. By default a short run gets few `steps`."""
    config = model.config
    if steps is None:
        steps = min(_EPOCHS * splits.rows // _BATCH, 2 * run_steps, _MOST_STEPS)
    if not (steps and config.variant.latent == "gaussian" and config.mean_path and config.bow_weight):
        return
    logger.info(f"Starting the code from {steps:,} steps of a topic model.")
    mean_path, latent = model.model.encoder.mean_path, model.model.latent
    batches = chain.from_iterable(splits.train.shuffle(epoch).iter(_BATCH) for epoch in count())
    parameters = [parameter for part in (mean_path, latent, model.bag_of_words) for parameter in part.parameters()]
    optimizer = torch.optim.AdamW(parameters, _LEARNING_RATE, betas=(0.9, 0.98), fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min((step + 1) / 20, 1, 2 - 2 * step / steps))
    for step, batch in zip(range(steps), batches, strict=False):
        texts = {
            name: split_paragraphs(ids, readable(ids, None, config), [], markers_open=False)
            for name, ids in ((name, pad(rows, tokenizer).to(model.device)) for name, rows in batch.items())
        }
        text = texts["input_ids"]
        posterior = latent.posterior(mean_path(texts.get("encoder_input_ids", text)))
        sample = posterior.draw(torch.randn_like(posterior.mean))
        # A low weight on the KL at first lets more units find a use before the prior can switch them off.
        penalty = latent.penalty(sample, latent.kl(posterior, sample), min(2 * step / steps, 1))
        (model.bag_of_words(sample[:, 0], text.tokens.owner, text.token_ids) + penalty).backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
