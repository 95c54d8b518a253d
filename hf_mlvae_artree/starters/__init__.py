"""The trained models that come with the package, and the frozen parts that new classifiers start from."""

from pathlib import Path

STARTERS = ("abstracts", "abstracts-outlined", "sentiment", "sentiment-votes")
ENGLISH_TABLE, MULTILINGUAL_TABLE = (Path(__file__).parent / name for name in ("english", "multilingual"))


def starter(name: str) -> str:
    """The folder of a model that comes with the package.

    "sentiment-votes" is a vote-tree for film reviews, "sentiment" is the paper's AR-Tree for them, "abstracts" is an
    ml-VAE for arXiv abstracts, and "abstracts-outlined" is one with a vector for each sentence.
    """
    if name not in STARTERS:
        raise ValueError(f"There is no starter {name!r}. The starters are {', '.join(map(repr, STARTERS))}.")
    return str(Path(__file__).parent / name)
