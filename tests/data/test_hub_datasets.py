import datasets

from hf_mlvae_artree import load_corpus
from hf_mlvae_artree.data.source import Source


def classes(*names, **columns):
    return datasets.Dataset.from_dict(columns).cast_column("label", datasets.ClassLabel(names=list(names)))


HUB = {
    "stanfordnlp/sst2": {
        "train": classes("negative", "positive", idx=[0, 1], sentence=["dull", "fun"], label=[0, 1]),
        "validation": classes("negative", "positive", idx=[0], sentence=["good"], label=[1]),
        "test": classes("negative", "positive", idx=[0], sentence=["hidden"], label=[-1]),
    },
    "stanfordnlp/snli": {
        "train": classes(
            "entailment", "neutral", "contradiction", premise=[*"abc"], hypothesis=[*"xyz"], label=[2, -1, 0]
        )
    },
    "SetFit/sst5": {
        "train": datasets.Dataset.from_dict({"text": ["a"], "label": [4], "label_text": ["very positive"]})
    },
    "Yelp/yelp_review_full": {"train": classes("1 star", text=['Good.\\n\\nA \\"gem\\".'], label=[0])},
    "gfissore/arxiv-abstracts-2021": {"train": datasets.Dataset.from_dict({"title": ["T"], "abstract": ["A"]})},
}


def test_the_papers_datasets_are_known_by_name(monkeypatch, caplog):
    monkeypatch.setattr(datasets, "load_dataset", lambda name, subset, streaming: HUB[name])
    sst2 = load_corpus("sst2")
    assert sst2["train"][:] == {"text": ["dull", "fun"], "label": [0, 1]}
    assert sst2["test"][:] == {"text": ["hidden"]}
    assert Source("sst2").choose_split(labelled=True) == "validation"
    assert load_corpus("stanfordnlp/snli")["train"][:] == {"text": ["a", "c"], "text_pair": ["x", "z"], "label": [2, 0]}
    assert "skipped 1 rows with the label -1" in caplog.text
    assert load_corpus("sst5")["train"].features["label"].names == ["very positive"]
    assert load_corpus("yelp")["train"][0]["text"] == 'Good.\n\nA "gem".'
    assert load_corpus("arxiv", condition_column="title")["train"][0] == {"text": "A", "condition": "T"}
