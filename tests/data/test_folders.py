import gzip
import zipfile

import pytest

from hf_mlvae_artree import load_corpus
from hf_mlvae_artree.data.source import Source


@pytest.mark.parametrize(
    "kept, left",
    [
        (["train.csv"], ["train_old.csv", "train (1).csv", "train.bak.jsonl", "old/train.csv", "train_test_all.csv"]),
        (["train-00000-of-00002.csv", "train-00001-of-00002.csv"], ["train_old.csv"]),
        (["train/a.csv", "train/b.csv"], ["train_copy.csv"]),
        (["shop_train_1.csv", "shop_train_2.csv"], []),
        (["de/train.csv", "en/train.csv"], []),
    ],
)
def test_copies_of_a_split_are_left_out_by_name(write, read, tmp_path, caplog, kept, left):
    for name in kept + left:
        write(name, f"text\n{name}\n")
    assert [text for text, _ in read(tmp_path)] == kept
    assert all(repr(name) in caplog.text for name in left)
    assert [Source(tmp_path).reads(tmp_path / name) for name in kept + left] == [True] * len(kept) + [False] * len(left)


def test_two_names_for_a_split_are_refused(write, tmp_path):
    write("shop_train.csv", "text\na\n")
    write("shop_train_old.csv", "text\nb\n")
    with pytest.raises(ValueError, match="rename the one to read as train"):
        load_corpus(tmp_path)


def test_a_split_beside_its_packed_copy_is_refused(write, tmp_path):
    write("train.csv", "text\na\n")
    write("train.csv.gz", gzip.compress(b"text\na\n"))
    with pytest.raises(ValueError, match="several formats"):
        load_corpus(tmp_path)


def test_zipped_splits_are_found(read, tmp_path):
    with zipfile.ZipFile(tmp_path / "train.csv.zip", "w") as archive:
        archive.writestr("train.csv", "text\na\n")
    assert read(tmp_path) == [("a", None)]


def test_each_subfolder_is_a_class_and_each_file_a_text(write, read, tmp_path):
    for name, text in {
        "bug/1.txt": "One\n\nTwo\n",
        "bug/.DS_Store": "x",
        "idea/20": "Three",
        "test/3.txt": "4",
    }.items():
        write(name, text)
    assert read(tmp_path) == [("One\n\nTwo", "bug"), ("Three", "idea"), ("4", "test")]


def test_class_folders_may_stand_under_splits(write, read, tmp_path, caplog):
    for name in ("train/dev/test_1.txt", "train/ops/2.txt", "train/urls.txt", "val/ops/3.txt", "test/4.txt"):
        write(f"set/{name}", f"In\n{name}")
    assert read(tmp_path) == [("In\ntrain/dev/test_1.txt", "dev"), ("In\ntrain/ops/2.txt", "ops")]
    assert read(tmp_path, "validation") == [("In\nval/ops/3.txt", "ops")]
    assert read(tmp_path, "test") == [("In\ntest/4.txt", None)]
    assert "urls.txt" in caplog.text


@pytest.mark.parametrize("name", ["train/part.txt", "data/train-0.txt", "train.txt"])
def test_text_files_of_a_split_stay_one_text_a_line(write, read, tmp_path, name):
    write(name, "One\nTwo\n")
    write("notes/todo.txt", "Three")
    assert read(tmp_path) == [("One", None), ("Two", None)]


def test_a_folder_without_data_says_what_it_lacks(tmp_path):
    (tmp_path / "train.csv").mkdir()
    with pytest.raises(ValueError, match="no data files named train"):
        load_corpus(tmp_path)
