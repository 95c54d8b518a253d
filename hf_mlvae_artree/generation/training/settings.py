"""The settings of `mlvae train`, and which of them a given model has no use for."""

from collections.abc import Iterator
from dataclasses import dataclass

from ...modeling.mlvae.models import MLVAEForCausalLM
from ...modeling.mlvae.vocabulary_loss import LogitScale


@dataclass(frozen=True)
class Recipe:
    """What `--set` takes beside the fields of the config and of `TrainingArguments`."""

    kl_warmup: float = 0.0  # the share of the run over which the KL's weight rises from 0
    topic_steps: int | None = None  # of `start_from_topics`. By default by the size of the data and of the run.
    pretrained_rate: float | None = None  # the pretrained parts' share of the learning rate
    freeze_encoder: bool = False  # do not train a pretrained encoder
    softmax_stride: int | None = None  # training scores one in this many of the tokens that a batch lacks
    label_weight: float | None = None  # of the helper loss that makes the code carry the label
    match_weight: float | None = None  # of the loss that fits the code for search. By default 1 for ml-vae-p, else 0.
    lora_rank: int = 0  # above 0, train LoRA adapters in place of the pretrained parts


def idle_settings(model: MLVAEForCausalLM, recipe: Recipe, is_new: bool, has_labels: bool) -> Iterator[tuple[str, str]]:
    """The settings that would do nothing for this model, and why."""
    config, variant, name = model.config, model.config.variant, model.config.vae_type
    has_encoder, has_decoder = model.model.pretrained is not None, model.decoder.pretrained is not None
    yield "label_smoothing_factor", "the loss is a bound on the likelihood, and has no smoothed form"
    if variant.latent is None:
        yield "bow_weight mean_path prefix_rate sentence_encoder encoder_size", f"{name} has no encoder and no code"
    if not has_labels:
        yield "label_weight", "no labels are used"
    if variant.is_gaussian or variant.latent is None:
        yield "adversarial_weight", f"{name} has no adversary"
    if not variant.is_gaussian:
        yield "kl_weight free_bits kl_warmup", f"{name} has no KL"
    if not (is_new and variant.is_gaussian and config.bow_weight and (config.mean_path or has_encoder)):
        yield "topic_steps match_weight", "it is for a new VAE with mean_path and a bow_weight"
    if has_encoder:
        yield "match_weight", "the encoder is a pretrained one"
    if not variant.has_outlines:
        yield "outline_size outline_kl_weight", f"{name} has no outlines"
    if not variant.plans_sentences:
        yield "carry_state", f"{name} has one LSTM, which always keeps its state"
    if config.conditional or has_encoder:
        yield "prefix_rate", "the encoder reads ids of its own, which are never cut short"
    if has_encoder:
        yield "mean_path sentence_encoder", "the encoder is a pretrained one"
    else:
        yield "freeze_encoder", "there is no pretrained encoder"
    if has_decoder:
        yield "hidden_size dropout carry_state plan_skip tie_word_embeddings", "the decoder is a pretrained one"
    if model.decoder.logit_scale != LogitScale():
        yield "softmax_stride", "the decoder scales its logits, so they are computed whole"
    if has_decoder or not is_new:
        yield "vocab_size", "the tokenizer comes with the model"
    if has_decoder and has_encoder:
        yield "embedding_size", "both parts are pretrained"
    if recipe.lora_rank or not (has_decoder or (has_encoder and not recipe.freeze_encoder)):
        yield "pretrained_rate", "no pretrained weights are trained"
