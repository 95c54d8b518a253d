"""The classes of the parts that a config names."""

from collections.abc import Callable

from ...configuration.mlvae import MLVAEConfig
from .adversarial import AAELatent, ARAELatent
from .decoder import Decoder
from .encoder import ConvolutionalEncoder, MeanEncoder, ParagraphEncoder, PretrainedEncoder, TreeEncoder
from .latent import GaussianChain, Latent
from .outline import OutlinePlanner
from .planner import FlatPlanner, SentencePlanner
from .pretrained_decoder import PretrainedDecoder
from .word_lstm import WordLSTM

ENCODERS: dict[str, type[ParagraphEncoder]] = {"cnn": ConvolutionalEncoder, "mean": MeanEncoder, "ar-tree": TreeEncoder}
LATENTS: dict[str, Callable[[MLVAEConfig], Latent]] = {"gaussian": GaussianChain, "aae": AAELatent, "arae": ARAELatent}
PLANNERS = {"flat": FlatPlanner, "sentence": SentencePlanner, "outline": OutlinePlanner}


def encoder_class(config: MLVAEConfig) -> type[ParagraphEncoder] | None:
    """The class of the config's encoder, or None for a plain language model."""
    if config.variant.latent is None:
        return None
    return ENCODERS[config.sentence_encoder] if config.encoder_config is None else PretrainedEncoder


def decoder_class(config: MLVAEConfig) -> type[WordLSTM | PretrainedDecoder]:
    """The word LSTM, unless the config has that of a language model."""
    return WordLSTM if config.decoder_config is None else PretrainedDecoder


def new_decoder(config: MLVAEConfig) -> Decoder:
    """The config's decoder, with the variant's planner."""
    return decoder_class(config)(config, PLANNERS[config.variant.planner])
