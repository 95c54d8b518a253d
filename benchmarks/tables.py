"""Make the two embedding tables that come with the package again, in place."""

import argparse
import re
import tempfile
import unicodedata
from pathlib import Path

import torch
from safetensors.torch import save_file
from transformers import AutoModel, AutoTokenizer

from hf_mlvae_artree import starter, train_artree
from hf_mlvae_artree.configuration.token_kinds import UNSPACED
from hf_mlvae_artree.text.spelling import without_accents
from hf_mlvae_artree.text.word_pieces import folded, split_words

from .corpora import parse

ENGLISH = ["sentence-transformers/all-MiniLM-L6-v2", "sentence-transformers/all-mpnet-base-v2"]
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
REVISIONS = {
    ENGLISH[0]: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    ENGLISH[1]: "e8c3b32edf5434bc2275fc9bab85f82640a19130",
    MULTILINGUAL: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
}
ENGLISH_WIDTH, MULTILINGUAL_WIDTH, MULTILINGUAL_TOKENS = 128, 64, 160_000
POLARITY_SHARE = 0.12  # of the English table's variance
LOANWORDS = ["cliché", "clichéd", "clichés", "naïve", "fiancé", "fiancée", "déjà", "entrée", "entrées"]
# The grammar gives these their effect, so they have no polarity of their own.
NEGATIONS = {"not", "no", "never", "cannot", "isn", "wasn", "weren", "aren", "don", "doesn", "didn", "couldn"}
STARTERS = Path(starter("sentiment")).parent


def input_embeddings(source: str) -> dict[str, torch.Tensor]:
    """By token, the commonest first."""
    table = AutoModel.from_pretrained(source, revision=REVISIONS[source]).get_input_embeddings().weight.detach()
    vocabulary = AutoTokenizer.from_pretrained(source, revision=REVISIONS[source]).get_vocab()
    return {token: table[vocabulary[token]] for token in sorted(vocabulary, key=vocabulary.get)}


@torch.inference_mode()
def read_alone(source: str, tokens: list[str]) -> torch.Tensor:
    """The sentence vector of each token as a text of its own."""
    tokenizer, model = (
        AutoTokenizer.from_pretrained(source, revision=REVISIONS[source]),
        AutoModel.from_pretrained(source, revision=REVISIONS[source]),
    )
    ids = tokenizer.convert_tokens_to_ids(tokens)
    rows = torch.tensor([[tokenizer.cls_token_id, token, tokenizer.sep_token_id] for token in ids])
    return torch.cat([model(batch).last_hidden_state.mean(1) for batch in rows.split(256)])


def centred(rows: list[torch.Tensor]) -> torch.Tensor:
    stacked = torch.stack(rows)
    return (stacked - stacked.mean(0)) / (stacked - stacked.mean(0)).std()


def reduced(rows: torch.Tensor, width: int) -> torch.Tensor:
    """By PCA, with a spread of 1."""
    rows = rows @ torch.linalg.eigh((rows.T @ rows).double()).eigenvectors[:, -width:].flip(1).float()
    return rows / rows.std()


def save(name: str, tokens: list[str], rows: torch.Tensor) -> None:
    (STARTERS / name).mkdir(exist_ok=True)
    save_file({"vectors": rows.contiguous()}, STARTERS / name / "vectors.safetensors")
    (STARTERS / name / "vectors.safetensors").chmod(0o644)
    (STARTERS / name / "tokens.txt").write_bytes("".join(f"{token}\n" for token in tokens).encode())


def multilingual_rows() -> dict[str, torch.Tensor]:
    """The source's tokens that are one word or piece of ours. Of two spellings, the commoner wins."""
    rows: dict[str, torch.Tensor] = {}
    for token, row in input_embeddings(MULTILINGUAL).items():
        word = folded(token.removeprefix("▁"))
        if (
            word
            and (len(word) == 1 or word.isalpha() or split_words(word) == [word])
            and not re.search(r"[\s.']|\d\d", word)
        ):
            is_piece = token[0] != "▁" and unicodedata.category(word[0])[0] in "LMN"
            rows.setdefault("##" * (is_piece and not re.match(f"[{UNSPACED}]", word)) + word, row)
    is_kept = (place < MULTILINGUAL_TOKENS - 14_000 or len(token.lstrip("#")) == 1 for place, token in enumerate(rows))
    return {token: row for (token, row), kept in zip(rows.items(), is_kept, strict=True) if kept}


def english_rows(multilingual: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """Other scripts are left to the multilingual table. Accented spellings and emoji come from it."""
    sources = list(map(input_embeddings, ENGLISH))
    tokens = [t for t in sources[0] if not re.fullmatch(r"\[.+", t) and (t.isascii() or not t.lstrip("#").isalpha())]
    views = [centred([source[token] for token in tokens]) for source in sources]
    inputs = reduced(torch.cat([view / view.norm() for view in views], 1), ENGLISH_WIDTH)
    outputs = centred(list(read_alone(ENGLISH[0], tokens)))
    joined = torch.cat([inputs / inputs.norm(), outputs / outputs.norm()], 1)
    rows = dict(zip(tokens, reduced(joined, ENGLISH_WIDTH), strict=True))
    shared = [token for token in tokens if token in multilingual and token.isalpha()]
    theirs = dict(zip(multilingual, centred(list(multilingual.values())), strict=True))
    mapping = torch.linalg.lstsq(*(torch.stack([side[token] for token in shared]) for side in (theirs, rows))).solution
    for token in [*multilingual, *LOANWORDS]:
        plain = without_accents(token)
        if plain != token and plain in rows and plain.isascii() and re.fullmatch("[a-zà-ÿ]{4,}|(##)?[à-ÿ]", token):
            rows[token] = rows[plain]
    for sign in map(chr, [*range(0x2600, 0x27C0), *range(0x1F300, 0x1FB00)]):
        name = re.findall("[a-z]+", re.sub("FACE|WITH|SIGN|HEAVY|BLACK|WHITE", "", unicodedata.name(sign, "")).lower())
        named = [rows[word] for word in name if word in rows]
        views = [sum(named)] * bool(named) + ([theirs[sign] @ mapping] if sign in theirs else [])
        if views:
            rows[sign] = (row := sum(view / view.norm() for view in views)) / row.norm() * ENGLISH_WIDTH**0.5
    return rows


def main() -> None:
    corpus = parse(argparse.ArgumentParser(description=__doc__)).data / "sst2-phrases"
    multilingual = multilingual_rows()
    rows = reduced(centred(list(multilingual.values())), MULTILINGUAL_WIDTH)
    save("multilingual", list(multilingual), (24 * rows).round().clamp(-127, 127).to(torch.int8))

    # The first column is each token's vote in a model of SST-2 that starts from the table without it.
    english = english_rows(multilingual)
    tokens, rows = list(english), torch.stack(list(english.values()))
    save("english", tokens, rows.half())
    with tempfile.TemporaryDirectory() as folder:
        classifier = train_artree(corpus, folder, set={"use_factors": True, "most_pairs": 0})
    votes = torch.from_numpy(classifier.logits([token.removeprefix("##") for token in tokens]) - classifier.logits(""))
    is_word = [
        (t.isalpha() and len(t) > 1 and t not in NEGATIONS) or unicodedata.category(t[0]) == "So" for t in tokens
    ]
    polarity = (votes[:, 1] - votes[:, 0]) * torch.tensor(is_word)
    polarity *= (POLARITY_SHARE / (1 - POLARITY_SHARE) * ENGLISH_WIDTH) ** 0.5 / polarity.std()
    save("english", tokens, torch.cat([polarity[:, None], rows[:, :-1]], 1).half())


if __name__ == "__main__":
    main()
