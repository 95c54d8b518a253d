"""Make the embedding table that comes with the package again, from the input embeddings of its two sources."""

import argparse
from pathlib import Path

import torch
from safetensors.torch import save_file
from transformers import AutoModel, AutoTokenizer

SOURCES = ["sentence-transformers/all-MiniLM-L6-v2", "sentence-transformers/all-mpnet-base-v2"]
WIDTH = 128


def is_english(token: str) -> bool:
    """Other scripts learn better from the user's texts than from the few letters that the sources have of them."""
    is_special = token.startswith("[") and len(token) > 1
    return not is_special and (token.isascii() or not token.removeprefix("##").isalpha())


def centred_rows(source: str, tokens: list[str]) -> torch.Tensor:
    table = AutoModel.from_pretrained(source).get_input_embeddings().weight.detach()
    rows = table[AutoTokenizer.from_pretrained(source).convert_tokens_to_ids(tokens)].double()
    return (rows - rows.mean(0)) / (rows - rows.mean(0)).norm()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    vocabulary = AutoTokenizer.from_pretrained(SOURCES[0]).get_vocab()
    tokens = list(filter(is_english, sorted(vocabulary, key=vocabulary.get)))
    rows = torch.cat([centred_rows(source, tokens) for source in SOURCES], dim=1)
    reduced = rows @ torch.linalg.eigh(rows.T @ rows).eigenvectors[:, -WIDTH:].flip(1)
    folder.mkdir(exist_ok=True)
    save_file({"vectors": (reduced / reduced.std()).half().contiguous()}, folder / "vectors.safetensors")
    (folder / "tokens.txt").write_bytes("".join(f"{token}\n" for token in tokens).encode())


if __name__ == "__main__":
    main()
