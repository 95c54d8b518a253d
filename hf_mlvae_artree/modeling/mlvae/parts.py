"""Which encoder and which decoder a config asks for."""

from ...configuration.mlvae import MLVAEConfig
from ...configuration.variants import SENTENCE_ENCODERS, model_part
from .decoder import Decoder
from .encoder import Encoder, PretrainedEncoder
from .pretrained_decoder import PretrainedDecoder
from .word_lstm import WordLSTM


def encoder_class(config: MLVAEConfig) -> type[Encoder] | None:
    """None for a plain language model."""
    if config.variant.latent is None:
        return None
    return (
        model_part(SENTENCE_ENCODERS[config.sentence_encoder]) if config.encoder_config is None else PretrainedEncoder
    )


def decoder_class(config: MLVAEConfig) -> type[Decoder]:
    """Ours, unless the config has a language model's."""
    return WordLSTM if config.decoder_config is None else PretrainedDecoder
