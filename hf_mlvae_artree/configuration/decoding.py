"""The rules that shape what an ml-VAE writes. A new rule is one file in `modeling/mlvae/rules` and one row here.

A row's name is a setting of `generate` and of `LatentSpace`, and a flag of the `mlvae` commands that write.
"""

from typing import NamedTuple


class RuleRow(NamedTuple):
    """A rule's class, as in `names`, the type of its setting, and its flag's help. 0 or false switches a rule off."""

    path: str
    kind: type
    help: str
    follows_prompts: bool = False  # whether its default holds after a prompt too


DECODING_RULES = {
    "topic_pull": RuleRow(
        "mlvae.rules.topic_pull:TopicPull",
        float,
        "How far to lean toward the code's topic.  "
        "[default: with no prompt, 0.8 for a pretrained decoder and 0.4 for a model trained by label; else 0]",
    ),
    "well_formed": RuleRow(
        "mlvae.rules.well_formed:WellFormed",
        bool,
        "Write no padding, no start token and no empty paragraph.  [default: true, but false after a prompt]",
    ),
    "repeat_ban": RuleRow(
        "mlvae.rules.repeat_ban:RepeatBan",
        int,
        "Never write this many tokens in a row twice in a sentence.  [default: 3; 0 after a prompt or when greedy]",
    ),
    "paragraph_ban": RuleRow(
        "mlvae.rules.paragraph_ban:ParagraphBan",
        int,
        "Never write this many tokens in a row that an earlier sentence has.  [default: the model's; 0 when greedy]",
        follows_prompts=True,
    ),
    "known_words": RuleRow(
        "mlvae.rules.known_words:KnownWords",
        bool,
        "Write only words that the training texts have.  [default: true if the model has a list of them]",
        follows_prompts=True,
    ),
    "sentences": RuleRow(
        "mlvae.rules.sentence_count:SentenceCount",
        int,
        "How many sentences to write, with those of a prompt.  [default: each paragraph ends by itself]",
    ),
}
