"""The kinds of ml-VAE that a user can choose. `modeling.mlvae.parts` has the class of each part that is named here."""

from typing import NamedTuple

SENTENCE_ENCODERS = ("cnn", "mean", "ar-tree")


class Variant(NamedTuple):
    """The parts of one kind of ml-VAE."""

    planner: str
    latent: str | None
    layers: int

    @property
    def plans_sentences(self) -> bool:
        """Whether each sentence has a plan of its own."""
        return self.planner != "flat"

    @property
    def has_outlines(self) -> bool:
        """Whether each sentence has a latent of its own."""
        return self.planner == "outline"

    @property
    def is_gaussian(self) -> bool:
        """Whether the latent is a chain of Gaussian layers, which has a KL."""
        return self.latent == "gaussian"


VARIANTS = {
    "ml-vae-d": Variant("sentence", "gaussian", 2),
    "ml-vae-s": Variant("sentence", "gaussian", 1),
    "ml-vae-p": Variant("outline", "gaussian", 2),
    "flat-vae": Variant("flat", "gaussian", 1),
    "ml-lm": Variant("sentence", None, 0),
    "flat-lm": Variant("flat", None, 0),
    "aae": Variant("flat", "aae", 1),
    "arae": Variant("flat", "arae", 1),
}
