"""The rule `paragraph_ban`."""

from torch import Tensor

from .repeat_ban import ban_repeats
from .rule import DecodingParts, Rule, Step


class ParagraphBan(Rule):
    """Forbid the token that would repeat a run of this many tokens from an earlier sentence of the paragraph."""

    @classmethod
    def default(cls, parts: DecodingParts, is_greedy: bool) -> int:
        return 0 if is_greedy else parts.config.paragraph_ban

    def __call__(self, logits: Tensor, step: Step) -> None:
        ends = logits[:, self.config.sentence_end_token_ids]  # a sentence may always end
        ban_repeats(logits, step.earlier, step.sentence, self.value)
        logits[:, self.config.sentence_end_token_ids] = ends
