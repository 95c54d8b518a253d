"""The settings of `artree train`, and which encoder they mean. Only those that transformers must check import torch."""

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

from ...configuration.votes import VOTE_TREE
from ...training.options import checked_setting
from ..options import ARTreeOptions

if TYPE_CHECKING:
    from ..neural.settings import StepSettings

# The fields of the config that a vote-tree's user commonly sets.
_PLAIN_FIELDS = {"encoder_type": str, "use_factors": bool, "vocab_size": int, "freeze_embeddings": bool}

# Settings that only some encoders have, and those encoders.
_PAPERS = ("ar-tree", "tfidf-tree", "gumbel-tree", "self-attentive", "bilstm", "cnn", "ar-forest")
_ONLY_OF = {
    "tree_policy tree_loss_weight num_sampled_trees": ("ar-tree", "ar-forest"),
    "attention_hops": ("self-attentive",),
    "head_size head_batch_norm scorer_size freeze_backbone": _PAPERS,
    "use_factors most_pairs ignore": (VOTE_TREE,),
}
_NOT_WITH_A_BACKBONE = ("freeze_embeddings", "use_factors", "pretrained_words", "vocab_size")


@dataclass(frozen=True)
class FitSettings:
    """What the preset, the flags and --set ask for."""

    config: dict[str, Any]
    steps: "StepSettings | None"  # if transformers had to check the settings
    pretrained_words: int | None = None  # words of the pretrained vectors that get a token
    variations: int | None = None  # texts for a teacher to label. By default 20 for each text, up to 65,536.
    calibrate: bool = True  # fit the probabilities to the validation texts
    most_pairs: int | None = None  # of tokens, that get a row in a vote-tree
    prompt: str | None = None  # that a sentence encoder reads before each text, if not its own

    @classmethod
    def of(cls, options: ARTreeOptions) -> "FitSettings":
        """Refuse a setting that is unknown, of the wrong type, or the run's to choose."""
        given = options.settings()
        own = {name: checked_setting(name, given[name], kind) for name, kind in _OWN.items() if name in given}
        others = {name: value for name, value in given.items() if name not in _OWN}
        if others.keys() <= _PLAIN_FIELDS.keys() and options.device in (None, "cpu"):
            config = {name: checked_setting(name, value, _PLAIN_FIELDS[name]) for name, value in others.items()}
            return cls(config, None, **own)
        steps = step_settings(options)
        return cls(steps.config, steps, **own)

    def chosen(self) -> dict[str, Any]:
        """All the settings by name, for the run's record."""
        own = {name: getattr(self, name) for name in _OWN}
        return (self.steps.chosen() if self.steps else self.config) | own


_OWN = {item.name: item.type for item in fields(FitSettings) if item.name not in ("config", "steps")}


def step_settings(options: ARTreeOptions) -> "StepSettings":
    """Those that transformers checks. This imports torch."""
    from ...configuration.artree import ARTreeConfig
    from ..neural.settings import StepSettings

    return StepSettings.of(options, ARTreeConfig, _OWN)


def choose_encoder(options: ARTreeOptions, saved: Any, has_pairs: bool) -> tuple[str, str]:
    """The encoder, and the summary's line on it. `saved` is the config of -m, or None.

    A setting that the encoder lacks is refused, and never changes it.
    """
    named = options.settings().get("encoder_type") or (saved and saved.encoder_type)
    asks_for_ar_tree = {
        "--preset": options.preset,
        "--policy": options.policy,
        "--freeze-backbone": options.freeze_backbone and options.backbone,
    }
    reason = next((flag for flag, value in asks_for_ar_tree.items() if value), None)
    if has_pairs and not (named or reason):
        if options.pair_column and not options.backbone:
            raise ValueError(
                "The default encoder reads no sentence pairs. For a title and a body, give --text-column A,B. "
                "To compare two texts, as in entailment, add --encoder ar-tree."
            )
        reason = "the data's sentence pairs"
    encoder = named or ("ar-tree" if reason else VOTE_TREE)
    if has_pairs and encoder == VOTE_TREE:
        raise ValueError(
            "A vote-tree reads one text, word by word: for pairs, train a new model with --encoder ar-tree."
        )
    _check_settings_apply(options, encoder, has_backbone=bool(options.backbone or (saved and saved.backbone_config)))
    return encoder, encoder if named or not reason else f"{encoder}, for {reason}"


def _check_settings_apply(options: ARTreeOptions, encoder: str, has_backbone: bool) -> None:
    given = options.set.keys() | {"tree_policy" if name == "policy" else name for name in options.given()}
    for names, encoders in _ONLY_OF.items():
        lacked = sorted(given.intersection(names.split()))
        if lacked and encoder not in encoders:
            raise ValueError(f"{encoder} has no {lacked[0]}: leave that out, or choose --encoder {encoders[0]}.")
    for name in _NOT_WITH_A_BACKBONE:
        if has_backbone and name in given:
            raise ValueError(f"{name} cannot be used: the model has a backbone instead.")
    if "freeze_backbone" in given and not has_backbone:
        raise ValueError("freeze_backbone cannot be used: the model has no backbone.")
    if "prompt" in given and not (options.teacher or (options.backbone and encoder == VOTE_TREE)):
        raise ValueError("prompt is for a sentence encoder: the --backbone of a vote-tree, or a --teacher.")


def check_fields(fields: tuple[str, ...], encoder: str, saved: Any) -> None:
    """Refuse text columns that the model could not tell apart."""
    known = getattr(saved, "fields", [])
    if saved is not None and len(fields) != len(known):
        wanted = f"the fields {', '.join(known)}" if known else "one text column"
        raise ValueError(f"The model of -m reads {wanted}: name as many with --text-column, or train a new model.")
    if fields and encoder != VOTE_TREE:
        raise ValueError(f"{encoder} reads one text column. Fields need the default encoder, {VOTE_TREE}.")
