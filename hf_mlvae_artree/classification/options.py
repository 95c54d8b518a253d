"""The options of `artree train` and `train_artree`."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..configuration.names import ENCODERS, POLICIES, TASKS
from ..configuration.presets import PRESETS
from ..text.ignoring import ignored_pattern
from ..training.options import TrainingOptions, option, preset_option


@dataclass(frozen=True, kw_only=True)
class ARTreeOptions(TrainingOptions):
    """Those of every run, and a classifier's own."""

    program = "artree"
    presets = PRESETS["artree"]

    preset: str | None = preset_option(presets)
    text_column: str | Sequence[str] | None = option(
        "The column of texts, or A,B for a text with several fields.  [default: text, or another usual name]",
        metavar="NAME",
    )
    pair_column: str | None = option("The column of second texts, for sentence pairs. Needs --encoder.", metavar="NAME")
    task: str | None = option("[default: by the labels]", choices=tuple(TASKS))
    balanced: bool = option("Weight each class by how rare it is.", False)
    encoder: str | None = option(
        "[default: vote-tree; ar-tree with --policy, --freeze-backbone or --preset]",
        choices=ENCODERS,
        setting="encoder_type",
    )
    policy: str | None = option(
        "Train an ar-tree, which learns its tree this way.  [default: evidence]",
        choices=POLICIES,
        setting="tree_policy",
    )
    embeddings: str | None = option(
        "Start from GloVe or word2vec text, or a Hub model's table.", metavar="FILE|MODEL", is_path=True
    )
    freeze_embeddings: bool = option("Do not train the embeddings.", False, setting="freeze_embeddings")
    backbone: str | None = option(
        "Read each word in its context, with this Hub encoder. An ar-tree has it in the BiLSTM's place.",
        metavar="MODEL",
        is_path=True,
    )
    freeze_backbone: bool = option(
        "Train an ar-tree, and not its backbone. A vote-tree's is always frozen.", False, setting="freeze_backbone"
    )
    teacher: str | None = option(
        "A Hub classifier that labels the rows without a label, or a sentence encoder that learns to from the others.",
        metavar="MODEL",
        is_path=True,
    )
    ignore: Sequence[str] = option(
        "A word, a phrase or a /pattern/ that is to have no share. May be repeated.",
        (),
        metavar="WORDS|/PATTERN/",
        multiple=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "ignore", tuple(self.ignore))
        if sum(map(bool, (self.embeddings, self.backbone, self.model))) > 1:
            raise ValueError("--embeddings, --backbone and -m each say what to start from: give one of them.")
        if self.teacher and self.streaming:
            raise ValueError("A teacher labels all texts first: leave out --streaming.")
        for entry in self.ignore:
            ignored_pattern(entry)
        if self.balanced and "class_weights" in self.set:
            raise ValueError("--balanced and class_weights each set the classes' weights: give one of them.")
