"""The settings of `artree train`, and which encoder they mean."""

from dataclasses import dataclass
from typing import Any

from ...configuration.artree import ARTreeConfig
from ...configuration.votes import VOTE_TREE
from ...training.settings import Settings
from ..options import ARTreeOptions

OPTIMIZERS = ("adamw", "adam", "adadelta")

# Settings that only some encoders have, and those encoders.
_PAPERS = ("ar-tree", "tfidf-tree", "gumbel-tree", "self-attentive", "bilstm", "cnn", "ar-forest")
_ONLY_OF = {
    "tree_policy tree_loss_weight num_sampled_trees": ("ar-tree", "ar-forest"),
    "attention_hops": ("self-attentive",),
    "head_size head_batch_norm scorer_size freeze_backbone": _PAPERS,
    "use_factors most_pairs ignore": (VOTE_TREE,),
}


@dataclass(frozen=True)
class ARTreeSettings(Settings):
    """With what `--set` takes beside the fields of the config and of `TrainingArguments`."""

    optimizer: str = "adamw"  # for adam and adadelta, weight_decay is an L2 penalty
    embedding_rate: float | None = None  # the embeddings' or backbone's share of the learning rate
    pretrained_words: int | None = None  # words of the pretrained vectors that get a token
    variations: int | None = None  # texts for a teacher to label. By default 20 for each text, up to 65,536.
    calibrate: bool = True  # fit the probabilities to the validation texts
    most_pairs: int | None = None  # of tokens, that get a row in a vote-tree

    @property
    def asks_for_steps(self) -> bool:
        """Whether a setting has an effect only under `Trainer`."""
        own = self.optimizer != ARTreeSettings.optimizer or self.embedding_rate is not None
        return bool(own or self.arguments or self.config.keys() & {"dropout", "word_dropout", "label_smoothing"})

    def __post_init__(self) -> None:
        if self.optimizer not in OPTIMIZERS:
            raise ValueError(f"optimizer is {self.optimizer!r}, but must be one of {', '.join(OPTIMIZERS)}.")


def choose_encoder(options: ARTreeOptions, saved: ARTreeConfig | None, has_pairs: bool) -> tuple[str, str]:
    """The encoder, and the summary's line on it. A setting that it lacks is refused, and never changes it."""
    named = options.settings().get("encoder_type") or (saved and saved.encoder_type)
    asks = {"--preset": options.preset, "--policy": options.policy, "--backbone": options.backbone}
    reason = next((flag for flag, value in asks.items() if value), None)
    if has_pairs and not (named or reason):
        if options.pair_column:
            raise ValueError(
                "The default encoder reads no sentence pairs. For a title and a body, give --text-column A,B. "
                "To compare two texts, as in entailment, add --encoder ar-tree."
            )
        reason = "the data's sentence pairs"
    encoder = named or ("ar-tree" if reason else VOTE_TREE)

    given = options.set.keys() | {"tree_policy" if name == "policy" else name for name in options.given()}
    for names, encoders in _ONLY_OF.items():
        if encoder not in encoders and (lacked := sorted(given & {*names.split()})):
            raise ValueError(f"{encoder} has no {lacked[0]}: leave that out, or choose --encoder {encoders[0]}.")
    has_backbone = bool(options.backbone or (saved and saved.backbone_config))
    if (flag := "freeze_embeddings" if has_backbone else "freeze_backbone") in given:
        raise ValueError(f"{flag} cannot be used: the model has {'a backbone instead' if has_backbone else 'none'}.")
    return encoder, encoder if named or not reason else f"{encoder}, for {reason}"


def check_fields(fields: tuple[str, ...], encoder: str, saved: ARTreeConfig | None) -> None:
    """Refuse text columns that the model could not tell apart."""
    if saved is not None and len(fields) != len(saved.fields):
        wanted = f"the fields {', '.join(saved.fields)}" if saved.fields else "one text column"
        raise ValueError(f"The model of -m reads {wanted}: name as many with --text-column, or train a new model.")
    if fields and encoder != VOTE_TREE:
        raise ValueError(f"{encoder} reads one text column. Fields need the default encoder, {VOTE_TREE}.")


def check_config(values: dict[str, Any]) -> None:
    """Let the config refuse a new model's settings now. The number of class weights waits for the labels."""
    ARTreeConfig(**values | {"class_weights": None})
