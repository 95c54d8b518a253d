"""A token-by-token loop that is as cheap as the model.

With a model this small, transformers' own loop spends most of its time elsewhere: `torch.multinomial` draws a random
number for every token of the vocabulary, and finished rows are computed to the end.
"""

from collections.abc import Callable
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from transformers import GenerationConfig, LogitsProcessorList, StoppingCriteriaList

from ..base import is_any
from ..internals import stock_loop
from .decoder import State
from .rules.chosen import RulesProcessor

# (the rows still being written, their tokens so far, their logits) -> their next tokens
Choose = Callable[[Tensor, Tensor, Tensor], Tensor]

# Off the CPU, looking for finished rows makes the host wait for the device.
_DEVICE_STEPS_BETWEEN_CHECKS = 16

# These treat every row alike, so they do not mind when finished rows leave the batch. Ours is told which remain.
_ROW_BLIND = (
    RulesProcessor,
    transformers.TemperatureLogitsWarper,
    transformers.TopKLogitsWarper,
    transformers.TopPLogitsWarper,
    transformers.MinPLogitsWarper,
    transformers.RepetitionPenaltyLogitsProcessor,
    transformers.NoRepeatNGramLogitsProcessor,
    transformers.SuppressTokensLogitsProcessor,
    transformers.MinLengthLogitsProcessor,
    transformers.MinNewTokensLengthLogitsProcessor,
    transformers.MaxLengthCriteria,
    transformers.EosTokenCriteria,
)


def write(
    model: nn.Module,
    prompts: Tensor,
    attention_mask: Tensor | None,
    state: State,
    choose: Choose,
    stop_ids: list[int],
    max_length: int,
    pad_id: int,
) -> Tensor:
    """Continue each prompt until it writes one of `stop_ids`. Returns the prompts and what follows, padded."""
    count, length = prompts.shape
    sequences = torch.cat([prompts, prompts.new_full((count, max(max_length - length, 0)), pad_id)], dim=1)
    rows = torch.arange(count, device=prompts.device)
    finished = torch.zeros_like(rows, dtype=torch.bool)
    written = torch.zeros_like(rows[0])
    output = model(prompts, attention_mask, state=state, logits_to_keep=1)
    for position in range(length, max_length):
        tokens = choose(rows, sequences[rows, :position], output.logits[:, -1].float()).masked_fill(finished, pad_id)
        sequences[rows, position] = tokens
        written += ~finished.all()
        finished |= is_any(tokens, *stop_ids)
        state = output.state
        if (rows.is_cpu or position % _DEVICE_STEPS_BETWEEN_CHECKS == 0) and finished.any():
            going = (~finished).nonzero()[:, 0]
            if not len(going):
                break
            rows, tokens, finished, state = rows[going], tokens[going], finished[going], state.select(going)
        output = model(tokens[:, None], state=state)
    return sequences[:, : length + int(written)]


def draw(scores: Tensor) -> Tensor:
    """Sample from the softmax of each row, with one random number for the row."""
    cumulative = scores.softmax(1).cumsum(1)
    # In (0, total], so that the search cannot land on a token of probability zero.
    points = (1 - torch.rand_like(cumulative[:, :1])) * cumulative[:, -1:]
    return torch.searchsorted(cumulative, points)[:, 0]


def sample_quickly(
    model: Any,
    input_ids: Tensor,
    logits_processor: LogitsProcessorList,
    stopping_criteria: StoppingCriteriaList,
    generation_config: GenerationConfig,
    **model_kwargs: Any,
) -> Any:
    """A `custom_generate` for greedy search and sampling. What it cannot do, it hands to transformers' loop."""
    steps = [*logits_processor, *stopping_criteria]
    if generation_config.return_dict_in_generate or any(type(step) not in _ROW_BLIND for step in steps):
        return stock_loop(model, input_ids, logits_processor, stopping_criteria, generation_config, **model_kwargs)
    ours = [step for step in logits_processor if isinstance(step, RulesProcessor)]

    def choose(rows: Tensor, so_far: Tensor, logits: Tensor) -> Tensor:
        for rules in ours:
            rules.rows = rows
        if not generation_config.do_sample:
            return logits_processor(so_far, logits).argmax(1)
        if logits_processor and type(last := logits_processor[-1]) is transformers.TopKLogitsWarper:
            for processor in logits_processor[:-1]:
                logits = processor(so_far, logits)
            scores, candidates = logits.topk(min(last.top_k, logits.shape[1]))
            return candidates.gather(1, draw(scores)[:, None])[:, 0]
        return draw(logits_processor(so_far, logits))

    eos = generation_config.eos_token_id
    return write(
        model,
        input_ids,
        model_kwargs.get("attention_mask"),
        model.decoder.start(model_kwargs["latent"]),
        choose,
        stop_ids=[] if eos is None else torch.as_tensor(eos).flatten().tolist(),
        max_length=generation_config.max_length,
        pad_id=generation_config.pad_token_id,
    )
