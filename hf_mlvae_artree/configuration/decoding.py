"""The rules that shape what an ml-VAE writes. `modeling.mlvae.rules.chosen` has the class of each.

A rule's name is a setting of `generate` and of `LatentSpace`, and a flag of the `mlvae` commands that write.
"""

from typing import NamedTuple


class RuleSetting(NamedTuple):
    """The type of a rule's setting, and its flag's help. 0 or false switches a rule off."""

    kind: type
    help: str


DECODING_RULES = {
    "topic_pull": RuleSetting(
        float,
        "How far to lean toward the code's topic.  "
        "[default: 0.9 with --writer; with no prompt, 0.8 for a pretrained decoder and 0.4 after --by-label; else 0]",
    ),
    "well_formed": RuleSetting(
        bool,
        "Write no padding, no start token and no empty paragraph.  [default: true]",
    ),
    "repeat_ban": RuleSetting(
        int,
        "Never write this many tokens in a row twice in a sentence.  [default: 3; 0 when greedy]",
    ),
    "paragraph_ban": RuleSetting(
        int,
        "Never write this many tokens in a row that an earlier sentence has.  [default: the model's; 0 when greedy]",
    ),
    "known_words": RuleSetting(
        bool,
        "Write only words that the training texts have.  [default: true if the model has a list of them]",
    ),
    "sentences": RuleSetting(
        int,
        "How many sentences to write, with those of a prompt.  [default: each paragraph ends by itself]",
    ),
}
