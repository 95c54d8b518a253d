"""From settings to the rules in force."""

import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import torch
from torch import Tensor
from transformers import LogitsProcessor

from ....configuration.decoding import DECODING_RULES
from ....configuration.mlvae import MLVAEConfig
from ...base import is_any
from ..paragraphs import readable, right_aligned
from .known_words import KnownWords
from .paragraph_ban import ParagraphBan
from .repeat_ban import RepeatBan
from .rule import DecodingParts, Rule, Step
from .sentence_count import SentenceCount
from .topic_pull import TopicPull
from .well_formed import WellFormed

# In the order in which they act.
RULES: dict[str, type[Rule]] = {
    "topic_pull": TopicPull,
    "well_formed": WellFormed,
    "repeat_ban": RepeatBan,
    "paragraph_ban": ParagraphBan,
    "known_words": KnownWords,
    "sentences": SentenceCount,
}


def default_settings(parts: DecodingParts, is_greedy: bool) -> dict[str, Any]:
    """The default of every rule, where `LatentSpace` writes a whole paragraph."""
    if parts.config.plain_decoding:
        return {name: DECODING_RULES[name].kind() for name in RULES}
    return {name: rule.default(parts, is_greedy) for name, rule in RULES.items()}


def check_settings(settings: Mapping[str, Any], parts: DecodingParts) -> None:
    """Refuse an unknown rule, a value of the wrong kind, and a rule that the model cannot follow."""
    for name, value in settings.items():
        if name not in DECODING_RULES:
            raise TypeError(f"There is no setting {name!r}. The decoding rules are {', '.join(DECODING_RULES)}.")
        if not value:
            continue
        kind = DECODING_RULES[name].kind
        if kind is int and not (isinstance(value, Integral) and int(value) > 0):
            raise ValueError(f"{name} is {value!r}, but must be a whole number, and not negative.")
        if kind is float and not (isinstance(value, Real | Tensor) and math.isfinite(value)):
            raise ValueError(f"{name} is {value!r}, but must be a finite number.")
        RULES[name].check(value, parts)


def rules_for(settings: Mapping[str, Any], parts: DecodingParts, codes: Tensor) -> list[Rule]:
    """The rules that are switched on, in the table's order."""
    check_settings(settings, parts)
    return [rule(settings[name], parts, codes) for name, rule in RULES.items() if settings.get(name)]


class RulesProcessor(LogitsProcessor):
    """The rules, for `generate`, whose rows hold whole paragraphs and may be beams."""

    def __init__(self, rules: list[Rule], config: MLVAEConfig, codes: int) -> None:
        self.rules, self.config, self.codes = rules, config, codes
        self.rows: Tensor | None = None  # set by a loop that drops finished rows

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Any:
        config, rows = self.config, self.rows
        if rows is None:
            rows = torch.arange(len(scores), device=scores.device) // (len(scores) // self.codes)
        markers = is_any(input_ids, *config.sentence_end_token_ids).cumsum(1)
        is_current = markers == markers[:, -1:]
        sentence = right_aligned(input_ids, readable(input_ids, is_current, config), config)
        earlier = input_ids.masked_fill(is_current, config.pad_token_id)
        scores, step = scores.clone(), Step(rows, sentence, markers[:, -1], earlier)
        for rule in self.rules:
            rule(scores, step)
        return scores
