"""The settings of an ml-VAE."""

from dataclasses import field
from typing import Any

from huggingface_hub.dataclasses import strict
from transformers import AutoConfig, PreTrainedConfig

from .base import BOS_ID, EOS_ID, PAD_ID, VersionedConfig
from .variants import SENTENCE_ENCODERS, VARIANTS, Variant


@strict
class MLVAEConfig(VersionedConfig):
    """Settings of `MLVAEModel` and `MLVAEForCausalLM`.

    Args:
        vae_type: The variant: ml-vae-d, ml-vae-s, ml-vae-p, flat-vae, ml-lm, flat-lm, aae or arae.
        embedding_size: Width of the token embeddings, which the encoder, decoder and output layer share.
        hidden_size: Width of the word LSTM.
        plan_size: Width of the sentence LSTM, and so of each plan.
        encoder_size: Filters in each of the encoder's two CNNs.
        latent_size: Width of each latent layer.
        outline_size: In ml-vae-p, the width of each sentence's latent: at most 64.
        num_latent_layers: Length of the Gaussian chain, if not the variant's own.
        carry_state: Keep the word LSTM's state between sentences, which then cannot be written in parallel.
        conditional: The encoder reads another text than the decoder writes, and must be given it.
        sentence_encoder: cnn, as in the paper; mean, of a vector for each token, which serves search better; or
            ar-tree, which can show the words that shaped a code and needs `token_kinds`.
        encoder_relu: Put a ReLU after the encoder's max-pools, where it lets most units die. It is for saved models:
            a saved config without this field gets True.
        token_kinds: As in `ARTreeConfig`.
        encoder_config: The config of a transformers encoder to take the place of ours.
        decoder_config: The config of a causal language model to take the word LSTM's place.
        scale_logits: Scale and cap the logits as that language model does, as Granite, Cohere and Gemma 2 do. A saved
            config without this field was trained without, and gets False.
        attributes: Named directions in the latent space, as `mlvae train` and `mlvae attribute` save them.
        label_codes: For each label, the mean and the log variance of its texts' codes, as `--by-label` saves them.
        lexicon_size: Entries in the list of known words that `mlvae train` saves, for the rule `known_words`.
        lexicon_is_stale: The model has been trained further since that list was made, so the list is not used.
        score_limits: What `score` has learned of ordinary validation texts.
        context_gain: The share of the nats of the validation texts' tokens that the decoder saves by knowing their
            context. It sets the decoder's weight beside a writer.
        weights_fingerprint: Of the weights for which the directions, label codes, list and limits were saved. Once
            the weights differ, as after fine-tuning, those are dropped.
        recase: `LatentSpace` encodes a text in capitals or in Title Case as the training texts would have spelled it.
            A saved config without this field gets False.
        paragraph_ban: The default of that decoding rule.
        plain_decoding: Write as the paper does, greedily and with no decoding rule, unless others are asked for.
        dropout: On the decoder's input and output.
        kl_weight: Weight of the KL in training. Lower gives more faithful codes, higher gives better prior samples.
        outline_kl_weight: The same for the sentences' latents of ml-vae-p.
        free_bits: Nats of each layer's KL, for each paragraph, that training does not charge for.
        bow_weight: Weight of a helper loss that predicts the paragraph's tokens, in any order, from the code.
        mean_path: Add the mean of a vector for each token to the encoder's features. By default only ar-tree does,
            which takes its words' scores from it.
        plan_skip: Connect each plan straight to the output layer, beside the word LSTM.
        prefix_rate: Share of training paragraphs of which the encoder sees only the start, as it does of a prompt.
        adversarial_weight: Weight of the adversarial losses of aae and arae.
    """

    model_type = "mlvae"
    keys_to_ignore_at_inference = ["logits", "latent", "state", "hidden_states"]  # noqa: RUF012
    sub_configs = {"encoder_config": AutoConfig, "decoder_config": AutoConfig}  # noqa: RUF012
    auto_classes = {  # noqa: RUF012
        "AutoConfig": "MLVAEConfig",
        "AutoModel": "MLVAEModel",
        "AutoModelForCausalLM": "MLVAEForCausalLM",
    }

    pad_token_id: int = PAD_ID
    bos_token_id: int = BOS_ID
    eos_token_id: int = EOS_ID
    vae_type: str = "ml-vae-d"
    embedding_size: int = 256
    hidden_size: int = 384
    plan_size: int = 256
    encoder_size: int = 256
    latent_size: int = 32
    num_latent_layers: int | None = None
    carry_state: bool = False
    conditional: bool = False
    sentence_encoder: str = "cnn"
    token_kinds: str | None = None
    encoder_config: dict | PreTrainedConfig | None = None
    decoder_config: dict | PreTrainedConfig | None = None
    scale_logits: bool = True
    attributes: dict[str, list[float]] = field(default_factory=dict)
    dropout: float | int = 0.0
    kl_weight: float | int = 1.0
    free_bits: float | int = 4.0
    bow_weight: float | int = 0.5
    mean_path: bool | None = None
    plan_skip: bool = True
    prefix_rate: float | int = 0.1
    adversarial_weight: float | int = 10.0
    tie_word_embeddings: bool = True
    outline_size: int = 64
    outline_kl_weight: float | int = 0.3
    label_codes: dict[str, list[list[float]]] = field(default_factory=dict)
    lexicon_size: int = 0
    paragraph_ban: int = 0
    lexicon_is_stale: bool = False
    score_limits: dict[str, list[float]] = field(default_factory=dict)
    weights_fingerprint: int | None = None
    recase: bool = True
    encoder_relu: bool = False
    plain_decoding: bool = False
    context_gain: float | None = None

    def __post_init__(self, **kwargs: object) -> None:
        if self.mean_path is None:
            self.mean_path = self.sentence_encoder == "ar-tree"
        if self.vae_type in VARIANTS:
            self.format_version = max(self.format_version, self._oldest_format())
        super().__post_init__(**kwargs)

    @classmethod
    def from_dict(cls, config_dict: dict[str, Any], **kwargs: Any) -> Any:
        """As in transformers."""
        unless_saved = {
            "scale_logits": config_dict.get("decoder_config") is None,
            "recase": False,
            "encoder_relu": True,
        }
        return super().from_dict(unless_saved | config_dict, **kwargs)

    @property
    def variant(self) -> Variant:
        """The parts that `vae_type` and `num_latent_layers` choose."""
        variant = VARIANTS[self.vae_type]
        return variant._replace(layers=self.num_latent_layers or variant.layers)

    @property
    def word_embed_proj_dim(self) -> int:
        """The width of the encoder's output, under the name that sentence-transformers prefers to `hidden_size`."""
        return self.latent_size

    def _oldest_format(self) -> int:
        """Return the oldest format whose readers would give this model's outputs."""
        has_own_encoder = self.variant.latent is not None and self.encoder_config is None
        has_new_pools = (has_own_encoder or self.variant.has_outlines) and not self.encoder_relu
        if self.plain_decoding or has_new_pools or self.sentence_encoder == "mean":
            return 5
        return 3 if self.variant.has_outlines else 1

    def validate_settings(self) -> None:
        """Called by `strict` on every new config."""
        self._require_choice("vae_type", VARIANTS)
        self._require_range(
            "vocab_size", "embedding_size", "hidden_size", "plan_size", "encoder_size", "latent_size", low=1
        )
        self._require_range("dropout", "prefix_rate", low=0, high=1)
        self._require_range("kl_weight", "outline_kl_weight", "free_bits", "bow_weight", "adversarial_weight", low=0)
        self._require_range("lexicon_size", "paragraph_ban", low=0)
        self._require_range("outline_size", low=1, high=65)
        if self.variant.has_outlines and (self.carry_state or self.decoder_config is not None):
            raise ValueError(
                f"{self.vae_type} writes each sentence from its row alone, so it can have neither carry_state nor a "
                "pretrained decoder."
            )
        if self.num_latent_layers is not None:
            self._require_range("num_latent_layers", low=1)
            if not self.variant.is_gaussian:
                raise ValueError(f"{self.vae_type} has no Gaussian layers, so num_latent_layers cannot be set.")
        if (self.conditional or self.encoder_config is not None) and self.variant.latent is None:
            raise ValueError(f"{self.vae_type} has no encoder, so it cannot be conditional or have a pretrained one.")
        self._require_choice("sentence_encoder", SENTENCE_ENCODERS)
        if self.sentence_encoder == "ar-tree" and (self.encoder_config or self.encoder_size % 2 or not self.mean_path):
            raise ValueError(
                "sentence_encoder ar-tree needs mean_path, an even encoder_size and no pretrained encoder."
            )
        ids = [self.pad_token_id, self.bos_token_id, self.eos_token_id]
        if len({*ids, *self.sentence_end_token_ids}) != len(ids) + len(self.sentence_end_token_ids):
            raise ValueError("The padding, start, end and sentence-end tokens must all differ.")
