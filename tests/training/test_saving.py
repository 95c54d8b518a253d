"""A folder holds the old model or the new one, or does not open, wherever the swap is cut off."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from transformers import AutoModelForSequenceClassification

from hf_mlvae_artree import ARTreeForSequenceClassification, Classifier
from hf_mlvae_artree.training.saving import SAVE_LOCK, STAGING, complete_swap, replace_model


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and not {STAGING, SAVE_LOCK} & set(path.parts))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def put(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"my {name}")
    return {name: f"my {name}".encode() for name in names}


@pytest.fixture
def writers(make_artree, tokenizer, word_pieces):
    def writer(own, **options):
        model = make_artree(tokenizer=own, vocab_size=400)  # of one shape, so that a mix would load
        return lambda folder: (model.save_pretrained(folder, **options), own.save_pretrained(folder))

    return {"plain": writer(tokenizer), "sharded": writer(tokenizer, max_shard_size=9000), "new": writer(word_pieces)}


@pytest.mark.parametrize("kind", ["plain", "sharded"])
def test_a_kill_at_any_step_of_the_swap_leaves_no_mix_that_opens(writers, tmp_path, monkeypatch, kind):
    folder, killed = tmp_path / "model", []
    writers[kind](folder)
    own = put(folder, "notes.txt", "model-backup.safetensors", "old/config.json")
    put(folder, "generation_config.json", "encoder_tokenizer/tokenizer.json", "style_judge/config.json")
    old = contents(folder)

    def after_a_copy(step):
        def copied(path, *arguments, **options):
            killed.append(shutil.copytree(folder, tmp_path / f"killed-{len(killed)}"))
            return step(path, *arguments, **options)

        return copied

    with monkeypatch.context() as patch:
        for name in ("replace", "unlink", "rmdir", "chmod"):
            patch.setattr(Path, name, after_a_copy(getattr(Path, name)))
        names = replace_model(folder, writers["new"])
    new = contents(folder)
    assert new.keys() == {*names, *own} and new.items() > own.items()
    assert sorted(path.name for path in folder.iterdir() if path.is_dir()) == ["old"]

    mixed = [copy for copy in killed if contents(copy) not in (old, new)]
    assert len(mixed) > 10
    for copy in mixed:
        for opener in (AutoModelForSequenceClassification, ARTreeForSequenceClassification, Classifier):
            with pytest.raises((OSError, ValueError)):
                opener.from_pretrained(copy)
    for copy in killed:
        complete_swap(copy)
        assert contents(copy) in ([new] if copy in mixed else [old, new])
        assert not (copy / STAGING).exists()


def test_saves_at_the_same_time_leave_one_whole_model(tmp_path):
    def save(number):
        def write(folder):
            for name in ("config.json", "model.safetensors", "tokenizer.json"):
                (folder / name).write_text(str(number))

        return replace_model(tmp_path, write)

    with ThreadPoolExecutor(4) as pool:
        assert all(len(names) == 3 for names in pool.map(save, range(24)))
    assert len(list(tmp_path.iterdir())) == 3 and len(set(contents(tmp_path).values())) == 1


def test_replaced_files_keep_their_permissions(writers, tmp_path):
    replace_model(tmp_path, writers["plain"])
    assert (tmp_path / "model.safetensors").stat().st_mode == (tmp_path / "config.json").stat().st_mode
    (tmp_path / "tokenizer.json").chmod(0o600)
    before = (tmp_path / "tokenizer.json").stat().st_mode
    replace_model(tmp_path, writers["new"])
    assert (tmp_path / "tokenizer.json").stat().st_mode == before
