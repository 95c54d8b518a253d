"""Run a transformers model as a part of ours."""

from collections.abc import Sequence

import torch
from torch import Tensor
from transformers import PreTrainedModel

_CPU_GROUP_TOKENS = 512  # which keep a layer's activations in the processor's cache


def token_states(model: PreTrainedModel, mask: Tensor, layers: Sequence[int] = (), **inputs: Tensor) -> Tensor:
    """The last hidden state of each masked token, flat, in order.

    Padding is moved to the right, so that positions do not depend on it. On a CPU, rows of similar length go together.

    Args:
        model: A model without a head.
        mask: (batch, tokens): the tokens to read.
        layers: Give these of its `hidden_states` side by side, in place of the last.
        inputs: Its arguments, such as `input_ids`, each (batch, tokens, ...).
    """
    if torch.compiler.is_exporting():  # a graph has one padded pass, so its caller pads on the right
        return _states(model, mask, layers, inputs).flatten(0, 1)[mask.flatten().nonzero()[:, 0]]
    lengths = mask.sum(1)
    columns = (~mask).argsort(dim=1, stable=True)
    firsts = lengths.cumsum(0) - lengths
    order = lengths.argsort(descending=True, stable=True)
    sizes = [size for size in lengths[order].tolist() if size]
    if not sizes:
        # OPT's last states may be narrower than its layers.
        width = getattr(model.config, "word_embed_proj_dim", model.config.hidden_size)
        return model.get_input_embeddings().weight.new_zeros(0, width * max(len(layers), 1))
    states, places, start = [], [], 0
    while start < len(sizes):
        width = sizes[start]
        stop = min(start + max(_CPU_GROUP_TOKENS // width, 1), len(sizes)) if mask.is_cpu else len(sizes)
        rows, steps = order[start:stop, None], torch.arange(width, device=mask.device)
        is_real = steps < lengths[rows]
        group = {name: values[rows, columns[rows, steps]] for name, values in inputs.items()}
        states.append(_states(model, is_real, layers, group)[is_real])
        places.append((firsts[rows] + steps)[is_real])
        start = stop
    return torch.cat(states).index_select(0, torch.cat(places).argsort())


def _states(model: PreTrainedModel, mask: Tensor, layers: Sequence[int], inputs: dict[str, Tensor]) -> Tensor:
    output = model(**inputs, attention_mask=mask.long(), output_hidden_states=bool(layers), return_dict=True)
    return torch.cat([output.hidden_states[layer] for layer in layers], dim=2) if layers else output.last_hidden_state
