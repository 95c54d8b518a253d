"""Run a transformers model as a part of ours."""

import torch
from torch import Tensor
from transformers import PreTrainedModel

_CPU_GROUP_TOKENS = 512


def token_states(model: PreTrainedModel, mask: Tensor, **inputs: Tensor) -> Tensor:
    """The last hidden state of each masked token, flat, in order.

    Padding is moved to the right, so that positions do not depend on it. On a CPU, rows of similar length go together.

    Args:
        model: A model without a head.
        mask: (batch, tokens): the tokens to read.
        inputs: Its arguments, such as `input_ids`, each (batch, tokens, ...).
    """
    lengths = mask.sum(1)
    columns = (~mask).argsort(dim=1, stable=True)
    firsts = lengths.cumsum(0) - lengths
    order = lengths.argsort(descending=True, stable=True)
    sizes = [size for size in lengths[order].tolist() if size]
    if not sizes:
        # OPT's last states may be narrower than its layers.
        width = getattr(model.config, "word_embed_proj_dim", model.config.hidden_size)
        return model.get_input_embeddings().weight.new_zeros(0, width)
    states, places, start = [], [], 0
    while start < len(sizes):
        width = sizes[start]
        stop = min(start + max(_CPU_GROUP_TOKENS // width, 1), len(sizes)) if mask.is_cpu else len(sizes)
        rows, steps = order[start:stop, None], torch.arange(width, device=mask.device)
        is_real = steps < lengths[rows]
        group = {name: values[rows, columns[rows, steps]] for name, values in inputs.items()}
        states.append(model(**group, attention_mask=is_real.long(), return_dict=True).last_hidden_state[is_real])
        places.append((firsts[rows] + steps)[is_real])
        start = stop
    return torch.cat(states).index_select(0, torch.cat(places).argsort())
