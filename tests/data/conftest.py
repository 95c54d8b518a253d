import pytest

from hf_mlvae_artree import load_corpus


@pytest.fixture
def write(tmp_path):
    def to_file(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return to_file


@pytest.fixture
def read():
    """A split as pairs of a text and its label, with a class by its name."""

    def pairs(data, split="train", **options):
        rows = load_corpus(data, **options)[split]
        names = getattr(rows.features.get("label"), "names", None)
        return [(row["text"], names[row["label"]] if names else row.get("label")) for row in rows]

    return pairs
