"""Fetch the Hub models that ours are built on, with their tokenizers."""

import re
from collections.abc import Callable

import torch
from transformers import (
    MODEL_FOR_CAUSAL_LM_MAPPING,
    AutoConfig,
    AutoModel,
    AutoModelForCausalLM,
    AutoTokenizer,
    PreTrainedConfig,
    PreTrainedModel,
    PreTrainedTokenizerFast,
)
from transformers.pytorch_utils import Conv1D

from ..modeling.hub_weights import require_safetensors
from ..text.limits import MAX_TOKENS
from ..text.tokenization import with_sentence_ends
from .part_checks import AS_DECODER, AS_ENCODER, check_encoder, refusing

_DROPOUT = re.compile("(dropout|dropout_prob|pdrop)$")


def load_encoder(name: str) -> tuple[PreTrainedModel, PreTrainedTokenizerFast]:
    """A text encoder without its head. One that would not give its own outputs through us is refused."""
    require_safetensors(name)
    model = AutoModel.from_pretrained(name, use_safetensors=True, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(name, split_special_tokens=True)
    if model.config.is_encoder_decoder or tokenizer.pad_token is None:
        raise ValueError(f"{name} is not a text encoder such as BERT, RoBERTa or MiniLM.")
    tokenizer.model_max_length = token_limit(tokenizer, model)
    model.config.pad_token_id = tokenizer.pad_token_id
    with refusing(name, AS_ENCODER):
        check_encoder(model, tokenizer)
    return model, tokenizer


def load_decoder(name: str) -> tuple[PreTrainedModel, PreTrainedTokenizerFast, int]:
    """A causal language model, its tokenizer made to mark sentence ends, and the marker's id."""
    config = AutoConfig.from_pretrained(name)
    if config.is_encoder_decoder or type(config) not in MODEL_FOR_CAUSAL_LM_MAPPING:
        raise ValueError(f"{name} cannot serve as {AS_DECODER}: it is not a causal language model.")
    require_safetensors(name)
    model = AutoModelForCausalLM.from_pretrained(name, use_safetensors=True, dtype=torch.float32)
    pretrained = AutoTokenizer.from_pretrained(name)
    tokenizer, marker = with_sentence_ends(pretrained)
    tokenizer.model_max_length = token_limit(pretrained, model)
    # The model expects a line break, not the marker, after a sentence. Our texts have none, so the two trade places.
    swapped = [marker, pretrained.encode("\n", add_special_tokens=False)[-1]]
    with refusing(name, AS_DECODER), torch.no_grad():
        if len(tokenizer) > model.config.vocab_size:
            model.resize_token_embeddings(len(tokenizer))
        for table in {model.get_input_embeddings().weight, model.get_output_embeddings().weight}:
            table[swapped] = table[swapped[::-1]]
    return model, tokenizer, marker


def token_limit(tokenizer: PreTrainedTokenizerFast, model: PreTrainedModel) -> int:
    """The most tokens that it can read. XLNet says -1 for no limit, and RoBERTa counts from after its padding id."""
    limits = [tokenizer.model_max_length, MAX_TOKENS, getattr(model.config, "max_position_embeddings", None)]
    for name, table in model.named_modules():
        if name.endswith("position_embeddings") and getattr(table, "padding_idx", None) is not None:
            limits.append(table.num_embeddings - table.padding_idx - 1)
    return min(limit for limit in limits if limit and limit > 0)


def without_dropout(config: PreTrainedConfig) -> PreTrainedConfig:
    """Switch it off. On a CPU it is slow, and rules out the fused attention."""
    config.update({name: 0.0 for name, rate in config.to_dict().items() if rate and _DROPOUT.search(name)})
    return config


def add_adapters(parts: list[PreTrainedModel], rank: int) -> Callable[[], None]:
    """Freeze the parts, and give their linear layers LoRA adapters. Returns the function that merges those in."""
    from peft import LoraConfig, get_peft_model

    adapted = []
    for part in parts:
        part.requires_grad_(False)
        transposed = any(isinstance(module, Conv1D) for module in part.modules())
        settings = LoraConfig(r=rank, lora_alpha=2 * rank, target_modules="all-linear", fan_in_fan_out=transposed)
        adapted.append(get_peft_model(part.base_model, settings))

    def merge() -> None:
        for model in adapted:
            model.merge_and_unload()

    return merge
