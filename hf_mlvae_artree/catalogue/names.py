"""Every name that a user can choose, and the class behind it. A new kind is one file and one row here."""

from pkgutil import resolve_name
from typing import Any, NamedTuple

ENCODERS = {
    "ar-tree": "artree.tree_encoders:ARTreeEncoder",
    "tfidf-tree": "artree.tree_encoders:TfidfTreeEncoder",
    "gumbel-tree": "artree.gumbel_tree:GumbelTreeEncoder",
    "self-attentive": "artree.pooled_encoders:SelfAttentiveEncoder",
    "bilstm": "artree.pooled_encoders:BiLSTMEncoder",
    "cnn": "artree.pooled_encoders:CNNEncoder",
    "ar-forest": "artree.tree_encoders:ARForestEncoder",
    "vote-tree": "artree.vote_tree:VoteTreeEncoder",
}

POLICIES = {
    "evidence": "artree.evidence:Evidence",
    "phrase-evidence": "artree.evidence:PhraseEvidence",
    "attention": "artree.policies:Attention",
    "reinforce-macro": "artree.policies:MacroReinforce",
    "reinforce-micro": "artree.policies:MicroReinforce",
    "gumbel": "artree.policies:StraightThroughGumbel",
}

SENTENCE_ENCODERS = {"cnn": "mlvae.encoder:CNNEncoder", "ar-tree": "mlvae.encoder:TreeEncoder"}

_FLAT, _SENTENCES = "mlvae.planner:FlatPlanner", "mlvae.planner:SentencePlanner"
_ROWS = "mlvae.outline:RowPlanner"
_GAUSSIAN = "mlvae.latent:GaussianChain"


class Variant(NamedTuple):
    """The parts of one kind of ml-VAE."""

    planner: str
    latent: str | None
    layers: int

    @property
    def plans_sentences(self) -> bool:
        """Whether each sentence has a plan of its own."""
        return self.planner != _FLAT

    @property
    def has_outlines(self) -> bool:
        """Whether each sentence has a latent of its own."""
        return self.planner == _ROWS

    @property
    def is_gaussian(self) -> bool:
        """Whether the latent is a chain of Gaussian layers, which has a KL."""
        return self.latent == _GAUSSIAN


VARIANTS = {
    "ml-vae-d": Variant(_SENTENCES, _GAUSSIAN, 2),
    "ml-vae-s": Variant(_SENTENCES, _GAUSSIAN, 1),
    "ml-vae-p": Variant(_ROWS, _GAUSSIAN, 2),
    "flat-vae": Variant(_FLAT, _GAUSSIAN, 1),
    "ml-lm": Variant(_SENTENCES, None, 0),
    "flat-lm": Variant(_FLAT, None, 0),
    "aae": Variant(_FLAT, "mlvae.adversarial:AAELatent", 1),
    "arae": Variant(_FLAT, "mlvae.adversarial:ARAELatent", 1),
}

FORMAT_VERSION = 3  # the newest of a saved model. One that needs nothing new is still saved as 1.

SINGLE, MULTI, REGRESSION = "single_label_classification", "multi_label_classification", "regression"
TASKS = {"single-label": SINGLE, "multi-label": MULTI, "regression": REGRESSION}


def model_part(path: str) -> Any:
    """Import the class that a row names, as "module:Class" under `modeling`."""
    return resolve_name(f"hf_mlvae_artree.modeling.{path}")
