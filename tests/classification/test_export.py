import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from hypothesis import example, given

from hf_mlvae_artree.classification.export import folder
from hf_mlvae_artree.classification.torch_model import TorchModel
from tests.classification.strategies import LONG, TASKS, TEXTS

SETUPS = {f"vote-tree, {name}": {"encoder_type": "vote-tree", **task} for name, task in TASKS.items()}
SETUPS |= {f"ar-tree, {name}": task for name, task in TASKS.items()}
SETUPS |= {
    "no factors": {"encoder_type": "vote-tree", "use_factors": False},
    "the paper's, on pairs": {"tree_policy": "reinforce-macro", "sentence_pairs": True, "head_batch_norm": True},
    "phrase-evidence": {"tree_policy": "phrase-evidence"},
}


@pytest.mark.parametrize("kind, side", [("tokenizer", "left"), ("word_pieces", "right")])
@pytest.mark.parametrize("name", SETUPS)
def test_the_graph_gives_what_the_model_gives(request, make_artree, texts, name, kind, side):
    tokenizer = request.getfixturevalue(kind)
    model = make_artree(tokenizer=tokenizer, **SETUPS[name])

    def encoded(batch):
        pairs = batch[::-1] if model.config.sentence_pairs else None
        return tokenizer(batch, pairs, padding=True, padding_side=side, return_tensors="pt")

    if "," not in name or "pairs" in name:  # for the counts and statistics
        model.train()(**encoded(texts), labels=torch.tensor([0, 1, 1, 0]))
    session = onnxruntime.InferenceSession(folder.classifier_graph(model.eval()).SerializeToString())

    @given(TEXTS)
    @example([""])
    @example(["", LONG])
    def check(batch):
        inputs = encoded(batch)
        with torch.no_grad():
            expected = model(**inputs, output_tree=True)
        arrays = session.run(None, {key: values.numpy() for key, values in inputs.items()})
        found = {output.name: values for output, values in zip(session.get_outputs(), arrays, strict=True)}
        parents = found.pop("parents")
        for key, values in found.items():
            np.testing.assert_allclose(values, expected[key], atol=2e-4)
        for row, scores in enumerate(expected.importance):  # rounding may order two equal scores either way
            gaps = scores[scores.isfinite()].sort().values.diff()
            assert (gaps < 1e-6).any() or parents[row].tolist() == expected.parents[row].tolist()

    check()


@pytest.mark.parametrize("name, line", [("sentiment-votes", "bad (below "), ("sentiment", "film (")])
def test_the_example_runs_on_an_exported_starter_without_this_package(run, tmp_path, name, line):
    run("artree", "export", "-m", name, "-o", tmp_path)
    blocked = "import runpy, sys; sys.modules.update(dict.fromkeys(['torch', 'transformers', 'hf_mlvae_artree']))"
    script = f"{blocked}; runpy.run_path({str(Path(__file__).parents[2] / 'examples' / 'onnx_runtime.py')!r})"
    command = [sys.executable, "-c", script, tmp_path, "Not bad at all.", "A dull film"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "negative: A dull film" in printed
    assert line in printed


def test_a_graph_that_differs_from_the_model_is_not_written(make_artree, tokenizer, tmp_path, monkeypatch):
    other = folder.classifier_graph(make_artree())
    monkeypatch.setattr(folder, "classifier_graph", lambda model: other)
    with pytest.raises(ValueError, match="logits differ"):
        folder.export_model(TorchModel(make_artree(), tokenizer), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_other_encoders_are_refused_by_name(make_artree):
    with pytest.raises(ValueError, match="encoder ar-forest cannot be exported"):
        folder.classifier_graph(make_artree(encoder_type="ar-forest"))
