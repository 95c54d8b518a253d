"""The rule `topic_pull`."""

from torch import Tensor
from torch.nn import functional

from .rule import DecodingParts, Rule, Step

_BY_LABEL = 0.4  # which keeps more texts within the label that they are written for


class TopicPull(Rule):
    """Lean toward the tokens that the bag-of-words head expects from the code."""

    def __init__(self, value: float, parts: DecodingParts, codes: Tensor) -> None:
        assert parts.topics is not None
        self.pull = value * parts.topics.logit_offsets(codes[:, : parts.config.latent_size])

    @classmethod
    def default(cls, parts: DecodingParts, is_greedy: bool) -> float:
        least = _BY_LABEL if parts.config.label_codes else 0.0
        return 0.0 if parts.topics is None else max(parts.decoder.topic_pull, least)

    @classmethod
    def check(cls, value: float, parts: DecodingParts) -> None:
        if parts.topics is None:
            raise ValueError("topic_pull needs a model that has codes and was trained with a bow_weight above 0.")

    def __call__(self, logits: Tensor, step: Step) -> None:
        pull = functional.pad(self.pull[step.rows], (0, logits.shape[1] - self.pull.shape[1]))
        # Only toward tokens that the sentence lacks, or it would say its topic's words over and over.
        logits += pull.scatter_(1, step.sentence, 0.0)
