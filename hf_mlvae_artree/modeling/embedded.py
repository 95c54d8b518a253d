"""`inputs_embeds`, for models that find words and sentences in the token ids."""

import torch
from torch import Tensor
from torch.nn import functional

_CHUNK = 2**24  # similarities in memory at once


def token_ids_of(input_ids: Tensor | None, inputs_embeds: Tensor | None, table: Tensor) -> Tensor:
    """The caller's ids, or else for each embedding the row of `table` that points most nearly the same way."""
    if inputs_embeds is None:
        if input_ids is None:
            raise ValueError("Pass input_ids, inputs_embeds or both.")
        return input_ids
    wanted = (*(inputs_embeds.shape[:2] if input_ids is None else input_ids.shape), table.shape[1])
    if inputs_embeds.shape != wanted:
        raise ValueError(f"inputs_embeds has shape {tuple(inputs_embeds.shape)}, but must be {wanted}.")
    if input_ids is not None:
        return input_ids
    with torch.no_grad(), torch.autocast(table.device.type, enabled=False):
        directions = functional.normalize(table.float(), dim=1)
        chunks = inputs_embeds.flatten(0, 1).float().split(max(_CHUNK // len(table), 1))
        return torch.cat([(chunk @ directions.T).argmax(1) for chunk in chunks]).view(inputs_embeds.shape[:2])
