"""The settings of an AR-Tree."""

from dataclasses import field
from typing import Any

from huggingface_hub.dataclasses import strict
from transformers import AutoConfig, PreTrainedConfig

from .auto_classes import ARTREE_CLASSES
from .base import VersionedConfig
from .names import ENCODERS, POLICIES
from .sentence_ends import sentence_end_ids
from .token_kinds import token_kinds
from .votes import VOTE_TREE, VoteConstants, needed_format


@strict
class ARTreeConfig(VersionedConfig):
    """Settings of `ARTreeModel` and `ARTreeForSequenceClassification`.

    Args:
        encoder_type: ar-tree, vote-tree, tfidf-tree, gumbel-tree, self-attentive, bilstm, cnn or ar-forest.
        tree_policy: How ar-tree and ar-forest learn their scores: evidence, phrase-evidence, attention,
            reinforce-macro, reinforce-micro or gumbel.
        embedding_size: Width of the word vectors.
        hidden_size: Width of the states and of the sentence vector. The BiLSTM has half of it each way. In a
            vote-tree, the ReLU units behind a vote.
        scorer_size: ReLU units of the MLP behind the words' scores.
        head_size: ReLU units of the classifier.
        head_batch_norm: Normalise the classifier's input and hidden layer.
        dropout: After the embeddings, and on the classifier's input and hidden layer.
        word_dropout: Share of the word vectors that training sets to zero. In a vote-tree, of the votes.
        num_sampled_trees: The K of REINFORCE.
        tree_loss_weight: Weight of the policy's loss, if not the policy's own.
        attention_hops: The hops of self-attentive.
        sentence_pairs: Each input is two texts, as `tokenizer(first, second)` gives them.
        class_weights: A weight for each label in the loss. With multiple labels, for its positive examples.
        label_smoothing: Share of each label's probability to spread over all classes. Use it in place of the
            `Trainer`'s `label_smoothing_factor`, which keeps the labels from the tree's policy.
        label_mean: For regression, the centre of the labels. `artree train` measures it.
        label_std: Their spread. The loss is in these units, so that prices or years are learned as easily as ratings.
        freeze_embeddings: Do not train the embeddings.
        backbone_config: The config of a transformers encoder to take the place of the embeddings and the BiLSTM. In a
            vote-tree it stands beside the embeddings, and is frozen.
        freeze_backbone: Do not train it.
        token_kinds: Which tokens continue a word. `from_tokenizer` fills it in; without it each token is a word.
        join_sentence_ends: A run of sentence-end tokens, such as "?!", ends one sentence. `from_tokenizer` sets it for
            a tokenizer that has no marker of its own for a sentence's end.
        use_factors: Let a vote-tree's words scale each other. Without it the votes simply add up.
        num_pairs: The pairs of neighbouring tokens that have a row in a vote-tree. `artree train` finds them.
        vote_constants: The numbers of a vote-tree's formula, such as how repeats are damped. `from_tokenizer` and
            `artree train` fill them in.
        fields: The names of the text columns, if there are several. Each has its own length and weight.
        thresholds: With several labels, the probability from which each is predicted. Without them, 0.5.
        always_label: With several labels, a text that passes no threshold gets the label nearest to its own.
        label_type: What `Classifier.predict` gives the labels as: str, bool or int.
    """

    model_type = "artree"
    keys_to_ignore_at_inference = [  # noqa: RUF012
        "word_ids",
        "importance",
        "parents",
        "hidden_states",
        "shares",
        "base",
        "votes",
        "factors",
        "text_states",
    ]
    auto_classes = ARTREE_CLASSES
    sub_configs = {"backbone_config": AutoConfig}  # noqa: RUF012

    encoder_type: str = "ar-tree"
    tree_policy: str = "evidence"
    embedding_size: int = 128
    hidden_size: int = 128
    scorer_size: int = 128
    head_size: int = 128
    head_batch_norm: bool = False
    dropout: float | int = 0.3
    word_dropout: float | int = 0.0
    num_sampled_trees: int = 3
    tree_loss_weight: float | int | None = None
    attention_hops: int = 4
    sentence_pairs: bool = False
    class_weights: list[float | int] | None = None
    label_smoothing: float | int = 0.0
    label_mean: float | int = 0.0
    label_std: float | int = 1.0
    freeze_embeddings: bool = False
    backbone_config: dict | PreTrainedConfig | None = None
    freeze_backbone: bool = False
    token_kinds: str | None = None
    join_sentence_ends: bool = False
    use_factors: bool = True
    num_pairs: int = 0
    vote_constants: dict[str, Any] = field(default_factory=dict)
    fields: list[str] = field(default_factory=list)
    thresholds: list[float] | None = None
    always_label: bool = False
    label_type: str = "str"

    @classmethod
    def from_tokenizer(cls, tokenizer: Any, **settings: Any) -> "ARTreeConfig":
        """A config that fits the tokenizer, and so makes one node of a word that the tokenizer splits."""
        ends = sentence_end_ids(tokenizer)
        fitted = {
            "vocab_size": len(tokenizer),
            "pad_token_id": tokenizer.pad_token_id,
            "bos_token_id": tokenizer.cls_token_id if tokenizer.bos_token is None else tokenizer.bos_token_id,
            "eos_token_id": tokenizer.sep_token_id if tokenizer.eos_token is None else tokenizer.eos_token_id,
            "sentence_end_token_ids": ends,
            "join_sentence_ends": len(ends) > 1,
            "token_kinds": token_kinds(tokenizer),
        }
        if settings.get("encoder_type") == VOTE_TREE:
            fitted["vote_constants"] = VoteConstants.new(tokenizer.unk_token_id).as_setting()
        return cls(**fitted | settings)

    def __post_init__(self, **kwargs: Any) -> None:
        super().__post_init__(**kwargs)
        if isinstance(self.backbone_config, PreTrainedConfig) and self.encoder_type != VOTE_TREE:
            self.embedding_size = self.backbone_config.hidden_size
        self.format_version = needed_format(self)
        if not getattr(self, "label2id", None):
            self.label2id = {label: index for index, label in self.id2label.items()}

    def validate_settings(self) -> None:
        """Called by `strict` on every new config."""
        self._require_choice("encoder_type", ENCODERS)
        self._require_choice("tree_policy", POLICIES)
        sizes = ("vocab_size", "embedding_size", "hidden_size", "scorer_size", "head_size")
        self._require_range(*sizes, "num_sampled_trees", "attention_hops", low=1)
        self._require_range("dropout", "word_dropout", "label_smoothing", low=0, high=1)
        if self.encoder_type == VOTE_TREE and self.sentence_pairs:
            raise ValueError("A vote-tree reads one text, word by word: for pairs, choose ar-tree.")
        if self.encoder_type == VOTE_TREE and self.backbone_config and not VoteConstants.of(self).window_tokens:
            raise ValueError("A vote-tree on a backbone is made by train_artree(..., backbone=MODEL).")
        if self.hidden_size % 2 and self.encoder_type != VOTE_TREE:
            raise ValueError(f"hidden_size is {self.hidden_size}, but must be even: the BiLSTM has half each way.")
        if not self.label_std > 0:
            raise ValueError(f"label_std is {self.label_std}, but must be above 0.")
        if self.class_weights is not None and len(self.class_weights) != self.num_labels:
            raise ValueError(f"class_weights has {len(self.class_weights)} weights for {self.num_labels} labels.")
