"""The two trained models that come with the package."""

from pathlib import Path

STARTERS = ("abstracts", "sentiment")


def starter(name: str) -> str:
    """The folder of "sentiment", an AR-Tree for film reviews, or "abstracts", an ml-VAE for arXiv abstracts."""
    if name not in STARTERS:
        raise ValueError(f"There is no starter {name!r}. The starters are {' and '.join(map(repr, STARTERS))}.")
    return str(Path(__file__).parent / name)
