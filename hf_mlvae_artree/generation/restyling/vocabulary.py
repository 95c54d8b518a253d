"""How a sentence's words become tokens, and which tokens may be put into a sentence."""

import re

import torch
from torch import Tensor
from transformers import PreTrainedTokenizerFast

from ...configuration.mlvae import MLVAEConfig
from .words import IDEOGRAPHS, Word, is_word

Form = tuple[int, ...]


class Vocabulary:
    """Each mask is (vocabulary,), and says which tokens can stand in a place."""

    def __init__(self, tokenizer: PreTrainedTokenizerFast, config: MLVAEConfig, device: torch.device) -> None:
        self.backend = tokenizer.backend_tokenizer
        self.markers = config.sentence_end_token_ids
        # Decoded after a letter, since some decoders strip a text's first space.
        self.lead = self.backend.encode("a", add_special_tokens=False).ids
        pairs = [[*self.lead, token] for token in range(config.vocab_size)]
        self.texts = [text[1:] for text in self.backend.decode_batch(pairs)]

        def mask(pattern: str, of_words: bool = False) -> Tensor:
            found = [re.fullmatch(pattern, text) and (not of_words or is_word(text.strip())) for text in self.texts]
            return torch.tensor(list(map(bool, found)), device=device)

        self.opening = mask(r"\S+", of_words=True)
        self.inner = mask(rf" \S+|[{IDEOGRAPHS}]+", of_words=True)
        self.inner &= torch.tensor([text == text.lower() for text in self.texts], device=device)  # no new names
        self.ending = mask(r"['’]\w+")
        self.closing = mask(r" ?[.!?…。！？؟।]+")
        self.closing[config.eos_token_id] = True

    def is_common(self, word: str) -> bool:
        """Whether it has a token of its own."""
        return len(self._tokens(f" {word}")) == 1

    def forms(self, word: Word, is_first: bool) -> list[Form]:
        """The spellings with the fewest tokens, since the training texts may have had other case or spacing."""
        text = word.text.replace("’", "'")
        spellings = [word.text, text.lower(), *[text.capitalize()] * is_first]
        spellings += [text[:-3].lower() + " n't"] * text.lower().endswith("n't")
        gaps = [""] if is_first else [" "] if word.is_spaced and is_word(text) else [" " * word.is_spaced, " ", ""]
        forms = list(dict.fromkeys(self._tokens(gap + spelling) for spelling in spellings for gap in gaps))
        return [form for form in forms if len(form) == min(map(len, forms))]

    def _tokens(self, text: str) -> Form:
        is_spaced = text.startswith(" ")
        ids = self.backend.encode("a" * is_spaced + text, add_special_tokens=False).ids[len(self.lead) * is_spaced :]
        return tuple(token for token in ids if token not in self.markers) or tuple(self.lead)
