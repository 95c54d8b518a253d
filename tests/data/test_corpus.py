import pytest

from hf_mlvae_artree import load_corpus

RECORDS = [{"text": f"Text {index}", "label": label} for index, label in enumerate(["pos", "neg"] * 3)]


@pytest.mark.parametrize("streaming", [False, True])
def test_a_folder_gives_its_splits(jsonl, tmp_path, streaming):
    jsonl(RECORDS[:3], "train-0.jsonl")
    jsonl(RECORDS[3:], "train-1.jsonl")
    jsonl(RECORDS[:1], "dev.jsonl")
    jsonl([{"text": "Hidden"}], "test/part.jsonl")
    corpus = load_corpus(tmp_path, streaming=streaming)
    assert [row["text"] for row in corpus["train"]] == [row["text"] for row in RECORDS]
    assert list(corpus["validation"]) == [{"text": "Text 0", "label": 1}]
    assert list(corpus["test"]) == [{"text": "Hidden"}]


def test_rows_without_text_are_counted(jsonl, caplog):
    assert len(load_corpus(jsonl([{"text": "a"}, {"text": " "}, {"text": None}]))["train"]) == 1
    assert "skipped 2 rows with no text" in caplog.text


def test_numbers_get_their_names_and_a_missing_label_is_none(jsonl):
    data = jsonl([{"text": "a", "label": 1}, {"text": "b"}, {"text": "c", "label": 0}])
    train = load_corpus(data, label_names="sad,glad")["train"]
    assert (train["label"][:], train.features["label"].names) == ([1, None, 0], ["sad", "glad"])
