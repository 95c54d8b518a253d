"""The kinds of ml-VAE that a user can choose."""

from pkgutil import resolve_name
from typing import Any, NamedTuple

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


def model_part(path: str) -> Any:
    """Import the class that a row names, as "module:Class" under `modeling`."""
    return resolve_name(f"hf_mlvae_artree.modeling.{path}")
