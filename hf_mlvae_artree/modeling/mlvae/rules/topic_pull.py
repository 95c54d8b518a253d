"""The rule `topic_pull`."""

from torch import Tensor
from torch.nn import functional

from .rule import Rule, Step, Writer

_BY_LABEL = 0.4  # which keeps more texts within the label that they are written for


class TopicPull(Rule):
    """Lean toward the tokens that the bag-of-words head expects from the code."""

    def __init__(self, value: float, writer: Writer, codes: Tensor) -> None:
        assert writer.topics is not None
        self.pull = value * writer.topics.lift(codes[:, : writer.config.latent_size])

    @classmethod
    def default(cls, writer: Writer, is_greedy: bool) -> float:
        least = _BY_LABEL if writer.config.label_codes else 0.0
        return 0.0 if writer.topics is None else max(writer.decoder.topic_pull, least)

    @classmethod
    def check(cls, value: float, writer: Writer) -> None:
        if writer.topics is None:
            raise ValueError("topic_pull needs a model that has codes and was trained with a bow_weight above 0.")

    def __call__(self, logits: Tensor, step: Step) -> None:
        pull = functional.pad(self.pull[step.rows], (0, logits.shape[1] - self.pull.shape[1]))
        # Only toward tokens that the sentence lacks, or it would say its topic's words over and over.
        logits += pull.scatter_(1, step.sentence, 0.0)
