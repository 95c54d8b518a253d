"""Make the training data of the `sentiment-votes` starter: a corpus, with edited copies that a rule labels.

Reviews seldom say "not bad", so a model can get by with a "not" that only mutes. Copies of the corpus's own short
phrases with a negation put in, or joined by a contrast, show it the rest. A negated copy gets the other label, and a
joined one the label of its second phrase.
"""

import argparse
import random
import re
from pathlib import Path

from .corpora import columns, write

NEGATED, JOINED, LONGEST = 8000, 6000, 8  # copies, and words in a phrase
OTHER = {"negative": "positive", "positive": "negative"}
VERB = re.compile(r"\b(is|was|are|were|does|did|has|could|would)\b(?!n't| not| never)")


def negated(text: str, chance: random.Random) -> str:
    if VERB.search(text):
        return VERB.sub(r"\1" + chance.choice([" not", "n't", "n't", " never"]), text, count=1)
    return f"{chance.choice(['not', 'not', 'never', 'hardly'])} {text}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", help="SST-2, with its labelled phrases")
    parser.add_argument("folder", type=Path)
    arguments, chance = parser.parse_args(), random.Random(0)
    splits = {name: list(zip(*columns(arguments.corpus, name), strict=True)) for name in ("train", "validation")}
    phrases = [
        (text.rstrip(" .,"), label)
        for text, label in splits["train"]
        if text.count(" ") < LONGEST
        and text[0].isalpha()
        and not re.search(r"\b(not|never|no|but)\b|n't", text.lower())
    ]
    with_verb = [(text, label) for text, label in phrases if VERB.search(text)]
    short = [(text, label) for text, label in phrases if text.count(" ") < 2]
    chosen = [row for group in (with_verb, short) for row in chance.choices(group, k=NEGATED // 2)]
    copies = [(negated(text, chance), OTHER[label]) for text, label in chosen]
    while len(copies) < NEGATED + JOINED:
        (first, one), (second, other) = chance.sample(phrases, 2)
        if one != other:
            copies.append((first + chance.choice([", but ", ", but ", " but ", ", yet "]) + second, other))
    splits["train"] += copies
    for name, rows in splits.items():
        write(arguments.folder / f"{name}.jsonl", [{"text": text, "label": label} for text, label in rows])


if __name__ == "__main__":
    main()
