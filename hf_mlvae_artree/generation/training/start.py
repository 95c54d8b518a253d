"""The model that `mlvae train` starts from."""

import logging
from pathlib import Path
from typing import Any, NamedTuple

from transformers import PreTrainedModel, PreTrainedTokenizerFast

from ...configuration.mlvae import MLVAEConfig
from ...configuration.token_kinds import token_kinds
from ...configuration.variants import VARIANTS
from ...modeling.mlvae.models import MLVAEForCausalLM
from ...saved.loading import load_tokenizer
from ...saved.model_files import ENCODER_TOKENIZER, model_folder
from ...text.tokenization import train_tokenizer
from ...training.part_checks import AS_DECODER, check_decoder, refusing
from ...training.pretrained_parts import load_decoder, load_encoder, without_dropout
from ...training.splits import Splits
from ..latent_space import LatentSpace
from ..saved_parts import load_whole_model

logger = logging.getLogger(__name__)

_PARAGRAPH_BAN = 4  # tokens in a row, which a real paragraph seldom has twice


class Parts(NamedTuple):
    """The Hub models to build on."""

    encoder: str | None = None
    decoder: str | None = None


def new_config(values: dict[str, Any]) -> MLVAEConfig:
    """Lay the values over the defaults of `mlvae train`."""
    defaults: dict[str, Any] = {"paragraph_ban": _PARAGRAPH_BAN}
    variant = VARIANTS.get(values.get("vae_type", ""))
    if variant and variant.has_outlines and not values.get("encoder_config"):
        defaults["sentence_encoder"] = "mean"  # its decoder does not read the code, which is there for search
    return MLVAEConfig(**defaults | values)


def new_space(splits: Splits, values: dict[str, Any], parts: Parts) -> LatentSpace:
    """With a tokenizer trained on the texts, unless the decoder brings one."""
    encoder = encoder_tokenizer = decoder = None
    if parts.encoder:
        encoder, encoder_tokenizer = load_encoder(parts.encoder)
        values = values | {"encoder_config": without_dropout(encoder.config)}
    if parts.decoder:
        decoder, tokenizer, marker = load_decoder(parts.decoder)
        ids = {f"{name}_token_id": getattr(tokenizer, f"{name}_token_id") for name in ("pad", "bos", "eos")}
        fitted = {"decoder_config": without_dropout(decoder.config), "vocab_size": decoder.config.vocab_size}
        config = new_config(values | ids | fitted | {"sentence_end_token_ids": [marker]})
    else:
        config = new_config(values)
        logger.info("Learning a vocabulary.")
        tokenizer = train_tokenizer(splits.sample()["text"], config.vocab_size)
        config.vocab_size = len(tokenizer)
    if config.sentence_encoder == "ar-tree":
        config.token_kinds = token_kinds(tokenizer)
    model = MLVAEForCausalLM(config) if decoder is None else _on_decoder(config, decoder, tokenizer)
    if encoder is not None and model.model.pretrained is not None:
        model.model.pretrained.load_state_dict(encoder.state_dict())
    return LatentSpace(model, tokenizer, encoder_tokenizer=encoder_tokenizer)


def _on_decoder(config: MLVAEConfig, decoder: PreTrainedModel, tokenizer: PreTrainedTokenizerFast) -> MLVAEForCausalLM:
    with refusing(decoder.name_or_path, AS_DECODER):
        model = MLVAEForCausalLM(config)
        assert model.decoder.pretrained is not None
        model.decoder.pretrained.load_state_dict(decoder.state_dict())
        check_decoder(model, tokenizer)
    return model


def saved_space(name: str, changes: dict[str, Any]) -> LatentSpace:
    """To be fine-tuned, which moves the codes, so its saved directions are left behind."""
    model, tokenizer = load_whole_model(model_folder(name), "cpu", **changes)
    model.config.attributes, model.config.label_codes = {}, {}
    encoder_tokenizer = load_tokenizer(name, ENCODER_TOKENIZER) if model.model.has_own_tokenizer else None
    return LatentSpace(model, tokenizer, encoder_tokenizer=encoder_tokenizer)


def adds_outlines(name: str, changes: dict[str, Any]) -> bool:
    """Whether the changes ask for outlines, and the saved model has none."""
    wanted = VARIANTS.get(changes.get("vae_type", ""))
    return bool(wanted and wanted.has_outlines and not saved_space(name, {}).model.config.variant.has_outlines)


def outlined_space(name: str, changes: dict[str, Any]) -> LatentSpace:
    """A new model with outlines, which takes its tokenizer, embeddings and word LSTM from a saved one."""
    saved = saved_space(name, {})
    if saved.model.model.has_own_tokenizer:
        raise ValueError(f"{name} has a pretrained encoder, so outlines cannot be added to it: train a new model.")
    chosen_anew = ("num_latent_layers", "paragraph_ban", "sentence_encoder", "mean_path", "encoder_relu")
    old = {name: value for name, value in saved.model.config.to_dict().items() if name not in chosen_anew}
    model = MLVAEForCausalLM(new_config(old | changes))
    own = model.state_dict()
    kept = {
        key: values
        for key, values in saved.model.state_dict().items()
        if key.startswith(("model.embed_tokens.", "lm_head.", "decoder.", "lexicon.")) and ".planner." not in key
    }
    if any(key not in own or own[key].shape != values.shape for key, values in kept.items()):
        raise ValueError(f"The weights of {name} do not fit these settings: {changes}.")
    model.load_state_dict(kept, strict=False)
    return LatentSpace(model, saved.tokenizer)


def empty_space(checkpoint: Path, parts: Parts, saved: str | None) -> LatentSpace:
    """Of a checkpoint's shape, for Trainer to fill once any adapters are in place."""
    model, encoder_tokenizer = MLVAEForCausalLM(MLVAEConfig.from_pretrained(checkpoint)), None
    if parts.encoder:
        encoder_tokenizer = load_encoder(parts.encoder)[1]
    elif saved and model.model.has_own_tokenizer:
        encoder_tokenizer = load_tokenizer(saved, ENCODER_TOKENIZER)
    return LatentSpace(model, load_tokenizer(str(checkpoint)), encoder_tokenizer=encoder_tokenizer)
