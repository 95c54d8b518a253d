import re

import pytest
import torch
from sentence_transformers import SentenceTransformer
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from transformers import AutoModel


@pytest.mark.parametrize("maker", ["make_artree", "make_mlvae"])
def test_sentence_transformers_gives_the_pooler_output(request, maker, tokenizer, texts, tmp_path):
    request.getfixturevalue(maker)().save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    expected = AutoModel.from_pretrained(tmp_path)(**tokenizer(texts, padding=True, return_tensors="pt")).pooler_output
    encoder = SentenceTransformer(str(tmp_path), device="cpu")
    torch.testing.assert_close(encoder.encode(texts, convert_to_tensor=True), expected)
    assert encoder.get_embedding_dimension() == expected.shape[1]


@pytest.mark.parametrize(
    "program, tags",
    [("artree", {"eval/tree_height", "eval/root_position"}), ("mlvae", {"train/kl", "eval/kl", "eval/active_units"})],
)
def test_reporters_get_our_figures_and_the_cards_snippet_runs(
    run, jsonl, rows, tmp_path, capsys, monkeypatch, program, tags
):
    output = tmp_path / "a ``` [model]"
    settings = ["report_to=tensorboard", "logging_steps=1", "hidden_size=8", "embedding_size=8"]
    run(program, "train", jsonl(rows[:30]), "-o", output, "--max-steps=2", *(f"--set={value}" for value in settings))
    (events,) = output.rglob("events.*")
    assert tags <= set(EventAccumulator(str(events)).Reload().Tags()["scalars"])
    monkeypatch.chdir(tmp_path)  # the card names the folder, and not the way to it
    exec(re.search(r"^(`+)python\n(.*?)^\1$", (output / "README.md").read_text(), re.DOTALL | re.MULTILINE)[2], {})
    assert re.search("'label'|'generated_text'", capsys.readouterr().out)
