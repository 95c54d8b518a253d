"""The options of `mlvae train` and `train_mlvae`."""

from dataclasses import dataclass

from ..configuration.presets import PRESETS
from ..configuration.variants import SENTENCE_ENCODERS, VARIANTS
from ..training.options import TrainingOptions, option, preset_option


@dataclass(frozen=True, kw_only=True)
class MLVAEOptions(TrainingOptions):
    """Those of every run, and an ml-VAE's own."""

    program = "mlvae"
    presets = PRESETS["mlvae"]

    preset: str | None = preset_option(presets)
    condition_column: str | None = option(
        "The column that the encoder reads in place of the text, such as titles.", metavar="NAME"
    )
    by_label: bool = option("Learn to write texts of each label, for `generate --label`.", False)
    variant: str | None = option("[default: ml-vae-d]", choices=tuple(VARIANTS), setting="vae_type")
    sentence_encoder: str | None = option(
        "[default: cnn; mean for ml-vae-p]", choices=SENTENCE_ENCODERS, setting="sentence_encoder"
    )
    encoder_model: str | None = option("Build on this Hub encoder.", metavar="MODEL", is_path=True)
    decoder_model: str | None = option("Build on this causal language model.", metavar="MODEL", is_path=True)
    lora: int | None = option("Train adapters in place of those two.", metavar="RANK")

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_above_zero("lora")
        has_parts = bool(self.encoder_model or self.decoder_model)
        if self.model and has_parts:
            raise ValueError("--encoder-model and --decoder-model are for a new model, and -m keeps the model's own.")
        if self.sentence_encoder and (self.encoder_model or (self.variant and not VARIANTS[self.variant].latent)):
            raise ValueError("--sentence-encoder is for a model that trains an encoder of its own, and this has none.")
