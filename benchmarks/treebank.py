"""Build the corpora `sst2-phrases` and `sst5-phrases` from the Stanford Sentiment Treebank's own files.

Unpack https://nlp.stanford.edu/sentiment/trainDevTestTrees_PTB.zip, which has train.txt, dev.txt and test.txt.
"""

import argparse
import random
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .corpora import write

FILES = {"train": "train.txt", "validation": "dev.txt", "test": "test.txt"}
LABELS = {  # for the treebank's ratings from 0 to 4. A phrase without a label is left out.
    "sst2-phrases": ("negative", "negative", None, "positive", "positive"),
    "sst5-phrases": ("very negative", "negative", "neutral", "positive", "very positive"),
}
_ESCAPES = {"-LRB-": "(", "-RRB-": ")", "\\/": "/", "\\*": "*", "\xa0": " "}
_SPACE_BEFORE = re.compile(r" (?=(?:[,.;:!?%)]+|''|'|n't|'(?:s|re|ve|ll|d|m))(?: |$))", re.IGNORECASE)
_SPACE_AFTER = re.compile(r"(?<=[(`$#]) ")


def phrases(tree: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the rating and the tokens of each node of a bracketed tree. The whole sentence comes last."""
    tokens: list[str] = []
    open_nodes: list[tuple[int, int]] = []  # the rating and the first token of each
    for rating, closes, token in re.findall(r"\((\d) |(\))|([^() \n]+)", tree):
        if rating:
            open_nodes.append((int(rating), len(tokens)))
        elif closes:
            own_rating, start = open_nodes.pop()
            yield own_rating, tokens[start:]
        else:
            tokens.append(token)


def as_typed(tokens: list[str]) -> str:
    """Undo the treebank's escapes and the spaces that it puts around marks."""
    text = " ".join(tokens)
    for escape, character in _ESCAPES.items():
        text = text.replace(escape, character)
    text = _SPACE_AFTER.sub("", _SPACE_BEFORE.sub("", text))
    return text.replace("``", '"').replace("''", '"').replace("`", "'")


def rows(trees: list[str], labels: tuple[str | None, ...], is_train: bool) -> list[dict[str, Any]]:
    """Return every distinct phrase for training, and otherwise the whole sentences."""
    nodes = [[(as_typed(tokens), labels[rating]) for rating, tokens in phrases(tree)] for tree in trees]
    sentences = [own[-1] for own in nodes]
    found = sentences
    if is_train:
        found = list(dict(node for own in nodes for node in own).items())
        random.Random(0).shuffle(found)
    whole = {text for text, _ in sentences}
    return [{"text": text, "label": label, "sentence": text in whole} for text, label in found if label]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trees", type=Path, help="the folder with the three files")
    parser.add_argument("data", type=Path, help="the folder of corpora")
    arguments = parser.parse_args()
    for name, file in FILES.items():
        trees = (arguments.trees / file).read_text(encoding="utf-8").strip().split("\n")
        for corpus, labels in LABELS.items():
            found = rows(trees, labels, is_train=name == "train")
            print(f"{write(arguments.data / corpus / f'{name}.jsonl', found)}: {len(found):,} rows")


if __name__ == "__main__":
    main()
