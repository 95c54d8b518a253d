"""Tiny random stand-ins for Hub models, one for each kind of tokenizer."""

import re
import string
from collections import Counter

from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM, PreTrainedTokenizerFast

SPECIAL = {"pad_token": "<pad>", "cls_token": "<s>", "sep_token": "</s>", "unk_token": "<unk>"}
SIZES = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
ENCODERS = {"bert": "wordpiece", "roberta": "byte-level", "xlm-roberta": "sentencepiece"}
DECODERS = ["gpt2", "llama"]


def trained(kind, texts):
    options = {"special_tokens": list(SPECIAL.values()), "show_progress": False}
    if kind == "wordpiece":
        # Not from WordPieceTrainer, whose ties make another vocabulary in each run.
        words = Counter(re.findall(r"[a-z]{2,}", " ".join(texts).lower()))
        letters = [*string.ascii_lowercase, *string.digits]
        tokens = [*SPECIAL.values(), *letters, *(f"##{letter}" for letter in letters), *".,!?'"]
        tokens += [word for word, _ in words.most_common(150 - len(tokens))]
        tokenizer = Tokenizer(models.WordPiece({token: at for at, token in enumerate(tokens)}, unk_token="<unk>"))
        tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
        tokenizer.decoder = decoders.WordPiece()
        return tokenizer
    if kind == "byte-level":
        tokenizer = Tokenizer(models.BPE())
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        tokenizer.decoder = decoders.ByteLevel()
        trainer = trainers.BpeTrainer(vocab_size=320, initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), **options)
    else:
        tokenizer = Tokenizer(models.Unigram())
        tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
        trainer = trainers.UnigramTrainer(vocab_size=70, unk_token="<unk>", initial_alphabet=[","], **options)
    tokenizer.train_from_iterator(texts, trainer)
    return tokenizer


def save_encoder(family, texts, folder, auto_class=AutoModel, **settings):
    backend = trained(ENCODERS[family], texts)
    backend.post_processor = processors.BertProcessing(("</s>", 2), ("<s>", 1))
    PreTrainedTokenizerFast(tokenizer_object=backend, model_max_length=60, **SPECIAL).save_pretrained(folder)
    config = AutoConfig.for_model(family, vocab_size=backend.get_vocab_size(), pad_token_id=0, **SIZES, **settings)
    auto_class.from_config(config).save_pretrained(folder)
    return folder


def save_decoder(family, texts, folder, auto_class=AutoModelForCausalLM, **settings):
    backend = trained("byte-level", texts)
    PreTrainedTokenizerFast(tokenizer_object=backend, bos_token="</s>", eos_token="</s>").save_pretrained(folder)
    ids = {"vocab_size": backend.get_vocab_size(), "bos_token_id": 2, "eos_token_id": 2}
    config = AutoConfig.for_model(family, **ids | SIZES | {"max_position_embeddings": 128} | settings)
    auto_class.from_config(config).save_pretrained(folder)
    return folder
