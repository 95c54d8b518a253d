"""Make the code carry a text's label, and afterwards find where each label's codes lie."""

from itertools import islice

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...data.corpus import GROUPS, STREAM_SAMPLE
from ...modeling.base import IGNORED_LABEL
from ...training.splits import Splits
from ..drawing import directions_between
from ..encoding import posterior_of
from ..latent_space import LatentSpace
from .groups import Groups

_TEXTS, _TEXTS_A_LABEL = 2000, 100  # that are encoded: whichever gives a label more
_SPREAD = 0.8  # the share of a label's spread that is drawn from, since its fringe belongs to other labels too
_PRETRAINED_SLOWNESS = 10  # a pretrained encoder reads that many times fewer


class LabelLoss:
    """A helper loss: tell a text's label from its code, by how far that lies along a fixed axis for each label.

    The axes are the same in every run, so there is nothing to train or to save.
    """

    def __init__(self, labels: int, latent_size: int, weight: float) -> None:
        axes = nn.init.orthogonal_(torch.empty(labels, latent_size), generator=torch.Generator().manual_seed(0))
        self.axes, self.weight = functional.normalize(axes), weight

    def __call__(self, codes: Tensor, labels: Tensor) -> Tensor:
        """The mean over the texts. `labels` is as `sole_labels` gives it."""
        logits = codes.float() @ self.axes.T.to(codes.device)
        return self.weight * functional.cross_entropy(logits, labels.to(codes.device), reduction="none").mean()


def sole_labels(groups: list[list[int]]) -> Tensor:
    """Each text's label, unless it has none or several."""
    return torch.tensor([ids[0] if len(ids) == 1 else IGNORED_LABEL for ids in groups], dtype=torch.long)


def save_label_codes(space: LatentSpace, splits: Splits, groups: Groups, by_label: bool) -> None:
    """Put a direction toward each label into the config and, if `by_label`, a Gaussian from which to draw its codes."""
    most = max(_TEXTS // len(groups.names), _TEXTS_A_LABEL)
    most //= 1 if space.model.model.pretrained is None else _PRETRAINED_SLOWNESS
    rows: list[list[int]] = []
    members: list[list[int]] = [[] for _ in groups.names]
    for example in islice(splits.train.shuffle(0), STREAM_SAMPLE):
        if wanting := [label for label in example[GROUPS] if len(members[label]) < most]:
            for label in wanting:
                members[label].append(len(rows))
            rows.append(example.get("encoder_input_ids", example["input_ids"]))
            if all(len(places) == most for places in members):
                break
    posterior, config = posterior_of(space.model, space.encoder_tokenizer, rows), space.model.config
    found = [label for label, places in enumerate(members) if places]  # the others' texts were all held out
    if len(found) < 2:
        return
    means = torch.stack([posterior.mean[members[label]].mean(0) for label in found])
    directions = directions_between(means, torch.tensor([groups.counts[label] for label in found]))
    for label, mean, direction in zip(found, means, directions, strict=True):
        name, places = groups.names[label], members[label]
        space.add_attribute(name, direction)
        if by_label:
            variance = posterior.mean[places].var(0, correction=0) + posterior.log_variance[places].exp().mean(0)
            config.label_codes[name] = [_rounded(mean), _rounded((_SPREAD**2 * variance).log())]


def _rounded(values: Tensor) -> list[float]:
    return [round(value, 6) for value in values.tolist()]
