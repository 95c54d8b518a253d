"""The settings of `artree train`: which encoder they mean, and which of them a given model has no use for."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...configuration.artree import ARTreeConfig
from ...configuration.names import REGRESSION
from ...configuration.votes import VOTE_TREE

_POLICY = "tree_policy tree_loss_weight num_sampled_trees"
_HEAD = "head_size head_batch_norm"
_NOT_OF_A_VOTE_TREE = f"{_POLICY} {_HEAD} scorer_size attention_hops freeze_backbone"


@dataclass(frozen=True)
class Recipe:
    """What `--set` takes beside the fields of the config and of `TrainingArguments`."""

    optimizer: str | None = None  # adamw, or adam or adadelta, for which weight_decay is an L2 penalty
    embedding_rate: float | None = None  # the embeddings' or backbone's share of the learning rate
    pretrained_words: int | None = None  # words of the pretrained vectors that get a token
    variations: int | None = None  # texts for a teacher to label. By default 20 for each text, up to 65,536.
    calibrate: bool = True  # fit the probabilities to the validation texts
    most_pairs: int | None = None  # of tokens, that get a row in a vote-tree
    refit: bool | None = None  # train a vote-tree once more, with the rows that were held out


class Pretrained(NamedTuple):
    """The other models that a run may draw on."""

    model: str | None = None
    embeddings: str | None = None
    backbone: str | None = None
    teacher: str | None = None

    def check(self, streaming: bool, task: str | None) -> None:
        """Refuse those that do not go together."""
        if sum(map(bool, (self.embeddings, self.backbone, self.model))) > 1:
            raise ValueError("--embeddings, --backbone and -m each say what to start from: give one of them.")
        if self.teacher and (streaming or task):
            raise ValueError(
                "A teacher settles the task, and labels all texts first: leave out --task and --streaming."
            )


def default_encoder(config: dict[str, Any], has_pairs: bool, has_backbone: bool) -> str:
    """A vote-tree, unless the data or a setting needs the paper's model."""
    needs_the_papers = has_pairs or has_backbone or config.keys() & _NOT_OF_A_VOTE_TREE.split()
    return "ar-tree" if needs_the_papers else VOTE_TREE


def idle_settings(config: ARTreeConfig, pretrained: Pretrained, has_vectors: bool) -> Iterator[tuple[str, str]]:
    """The settings that would do nothing for this model, and why."""
    name, has_backbone = config.encoder_type, config.backbone_config is not None
    if name == VOTE_TREE:
        yield f"{_HEAD} scorer_size", "a vote-tree has no head and no scorer"
    else:
        yield "use_factors most_pairs refit", "it is for a vote-tree"
    if name not in ("ar-tree", "ar-forest"):
        yield _POLICY, f"{name} has no policy"
    elif not config.tree_policy.startswith("reinforce"):
        yield "num_sampled_trees", f"the policy {config.tree_policy} samples no trees"
    if config.tree_policy == "gumbel":
        yield "tree_loss_weight", "the policy gumbel has no loss of its own"
    if name != "self-attentive":
        yield "attention_hops", f"{name} has no attention"
    if name in ("tfidf-tree", "gumbel-tree", "bilstm", "cnn"):
        yield "scorer_size", f"{name} has no scorer"
    if config.problem_type == REGRESSION:
        yield "label_smoothing label_smoothing_factor calibrate", "the labels are numbers to predict"
    else:
        yield "label_mean label_std", "the labels are classes"
    if has_backbone:
        yield "embedding_size word_dropout freeze_embeddings", "the backbone takes the embeddings' place"
    else:
        yield "freeze_backbone", "there is no backbone"
    if config.freeze_backbone if has_backbone else config.freeze_embeddings:
        yield "embedding_rate", "those weights are frozen"
    if has_backbone or pretrained.model:
        yield "vocab_size", "the tokenizer comes with the model"
    if not has_vectors:
        yield "pretrained_words", "the model starts from no table of word vectors"
    if not pretrained.teacher:
        yield "variations", "there is no teacher"
