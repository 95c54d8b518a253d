"""Train a plain `tokenizer.json`: byte-level BPE, so any Unicode goes in and no unknown token comes out."""

import json
from collections.abc import Iterable
from typing import Literal

from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers
from transformers import PreTrainedTokenizerFast

from ..configuration.sentence_ends import SENTENCE_ENDS
from .limits import MAX_TOKENS
from .private import without_private
from .word_pieces import classifier_tokenizer_for

PAD, BOS, EOS = "[PAD]", "[BOS]", "[EOS]"
# ASCII's record separator. Typed by a user it counts as white space, so only the tokenizer can insert it.
SENTENCE_END = "\x1e"

# Words, and runs of one symbol. The runs are bounded so that BPE stays linear on any input.
_PIECES = r"(?<=\p{L})['’](?i:s|t|d|m|re|ve|ll)\b| ?[\p{L}\p{M}\p{N}]{1,64}| ?(\S)\1{0,15}"


def train_tokenizer(
    texts: Iterable[str],
    vocab_size: int = 8000,
    task: Literal["generation", "classification"] = "generation",
    whole_words: Iterable[str] = (),
) -> PreTrainedTokenizerFast:
    """Train a tokenizer as `mlvae train` or `artree train` does. It learns no long numbers, codes or addresses.

    Args:
        texts: The training texts.
        vocab_size: The most tokens to learn. A small corpus gives fewer.
        task: With "generation", it marks where sentences end, and decoding gives the text back with single spaces.
            "classification" gives a word the same tokens whatever its case, accents, quote marks or spacing.
        whole_words: Further words to keep as one token each, such as those that have pretrained vectors.

    >>> tokenizer = train_tokenizer(["It works. Does it?"])
    >>> tokenizer.decode(tokenizer("Ça marche 🙂")["input_ids"], skip_special_tokens=True)
    'Ça marche 🙂'
    """
    if task not in ("generation", "classification"):
        raise ValueError(f"task is {task!r}, but must be 'generation' or 'classification'.")
    if isinstance(texts, str):
        raise TypeError("texts must be several texts, not one string.")
    if task == "classification":
        return classifier_tokenizer_for(texts, vocab_size, whole_words)
    tokenizer = _untrained()
    marker = tokenizer.pre_tokenizer.pre_tokenize_str(f" {SENTENCE_END}")[0][0]
    trainer = trainers.BpeTrainer(
        vocab_size=vocab_size,
        min_frequency=2,
        special_tokens=[PAD, BOS, EOS, marker],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(map(without_private, texts), trainer)

    saved = json.loads(tokenizer.to_str())
    # The marker was special only to fix its id. As an added token it would match the letter that spells its byte.
    saved["added_tokens"] = [token for token in saved["added_tokens"] if token["content"] != marker]
    vocabulary = saved["model"]["vocab"]
    for word in whole_words:
        for piece, _ in tokenizer.pre_tokenizer.pre_tokenize_str(tokenizer.normalizer.normalize_str(word)):
            vocabulary.setdefault(piece, len(vocabulary))
    tokenizer = Tokenizer.from_str(json.dumps(saved))
    # An inserted character shares the offsets of the one before it, so the marker would repeat the full stop.
    # Trimming its space leaves it none.
    trim = processors.ByteLevel(add_prefix_space=False, trim_offsets=True)
    tokenizer.post_processor = processors.Sequence([trim, _template(tokenizer, EOS)])
    return _finished(tokenizer, EOS)


def with_sentence_ends(pretrained: PreTrainedTokenizerFast) -> tuple[PreTrainedTokenizerFast, int]:
    """A language model's tokenizer, made to mark sentence ends and to have three distinct special tokens.

    The marker is a byte that the vocabulary has already, and that text does not use. Returns its id too.
    """
    tokenizer = Tokenizer.from_str(pretrained.backend_tokenizer.to_str())
    tokenizer.normalizer = normalizers.Sequence([*_marking(SENTENCE_END), *filter(None, [tokenizer.normalizer])])
    split = pre_tokenizers.Split(SENTENCE_END, "isolated")
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([split, *filter(None, [tokenizer.pre_tokenizer])])
    marker = tokenizer.encode("A.", add_special_tokens=False).ids[-1]
    if pretrained.eos_token is None or tokenizer.decode([marker]) != SENTENCE_END:
        raise ValueError(
            f"The tokenizer of {pretrained.name_or_path} must have an end token, and a token for each byte."
        )
    tokenizer.decoder = decoders.Sequence([tokenizer.decoder, decoders.Replace(SENTENCE_END, "")])
    tokenizer.add_special_tokens([PAD, BOS])
    tokenizer.post_processor = _template(tokenizer, pretrained.eos_token)
    return _finished(tokenizer, pretrained.eos_token), marker


def _marking(marker: str) -> list[normalizers.Normalizer]:
    return [
        normalizers.Replace(SENTENCE_END, " "),
        normalizers.Replace(Regex(SENTENCE_ENDS), marker),
        normalizers.Replace(Regex(r"\s+"), " "),
        normalizers.Strip(),
    ]


def _untrained() -> Tokenizer:
    tokenizer, marker = Tokenizer(models.BPE(ignore_merges=True)), f" {SENTENCE_END}"
    tokenizer.normalizer = normalizers.Sequence(_marking(marker))
    splitting = [pre_tokenizers.Split(marker, "isolated"), pre_tokenizers.Split(Regex(_PIECES), "isolated")]
    to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([*splitting, to_bytes])
    tokenizer.decoder = decoders.Sequence([decoders.ByteLevel(), decoders.Replace(Regex(f" ?{SENTENCE_END}"), "")])
    return tokenizer


def _template(tokenizer: Tokenizer, end: str) -> processors.TemplateProcessing:
    return processors.TemplateProcessing(
        single=[BOS, "$A", end],
        pair=[BOS, "$A", end, "$B:1", f"{end}:1"],
        special_tokens=[(token, tokenizer.token_to_id(token)) for token in (BOS, end)],
    )


def _finished(tokenizer: Tokenizer, end: str) -> PreTrainedTokenizerFast:
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        pad_token=PAD,
        bos_token=BOS,
        eos_token=end,
        model_max_length=MAX_TOKENS,
        model_input_names=["input_ids", "attention_mask"],
        split_special_tokens=True,
        clean_up_tokenization_spaces=False,
    )
