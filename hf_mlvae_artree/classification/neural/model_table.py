"""The input embeddings of a transformers model, as a table of pretrained vectors."""

from transformers import AutoModel, AutoTokenizer, PreTrainedModel, PreTrainedTokenizerBase

from ...modeling.hub_weights import require_safetensors
from ...text.word_pieces import CONTINUES, folded
from ..votetree.vocabulary import as_text


class ModelTable:
    """A word that the model's tokenizer splits gets the mean of the pieces."""

    def __init__(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> None:
        self.tokenizer = tokenizer
        self.table = model.get_input_embeddings().weight.detach().float().cpu().numpy()
        spellings = [text.strip() for text in self.tokenizer.batch_decode([[i] for i in range(len(self.tokenizer))])]
        self.words = [word for word, ids in zip(spellings, self._pieces(spellings), strict=True) if len(ids) == 1]
        # A word that the model knows only with a capital or an accent is looked up that way.
        self._spellings = {folded(word): word for word in reversed(self.words)} | {word: word for word in self.words}

    @classmethod
    def from_pretrained(cls, name: str) -> "ModelTable":
        """Of a folder or Hub id."""
        require_safetensors(name)
        return cls(AutoModel.from_pretrained(name, use_safetensors=True), AutoTokenizer.from_pretrained(name))

    def rows(self, words: list[str]) -> list[list[int]]:
        """As in `PretrainedVectors`."""
        vocabulary = self.tokenizer.get_vocab()
        found = self._pieces([self._spellings.get(word) or as_text(word) for word in words])
        pieces = [[vocabulary[word]] if word.startswith(CONTINUES) and word in vocabulary else [] for word in words]
        return [piece or ids for piece, ids in zip(pieces, found, strict=True)]

    def _pieces(self, words: list[str]) -> list[list[int]]:
        pieces = self.tokenizer([f" {word}" if word else "" for word in words], add_special_tokens=False)["input_ids"]
        return [[] if self.tokenizer.unk_token_id in ids else ids for ids in pieces]
