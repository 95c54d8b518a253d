"""The paper's `ar-tree` as a graph, and the folder that any export writes. Tracing is slow, so few models are."""

import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

from hf_mlvae_artree.classification.neural.export import folder
from hf_mlvae_artree.classification.neural.torch_model import TorchModel
from tests.classification.strategies import LONG, PIECES, TASKS

TIES = [["the the "], ["x zz z zzz z"], *([" the" * count, " zzz the" * count] for count in range(2, 9))]


def batches(count):
    """Not from Hypothesis, whose examples depend on the modules that earlier tests have imported."""
    chance, gaps = random.Random(0), [" ", " ", "", "\n\n", "\n- ", "\xa0"]

    def text():
        return "".join(chance.choice(PIECES) + chance.choice(gaps) for _ in range(chance.randrange(13)))

    return [[text() for _ in range(chance.randint(1, 4))] for _ in range(count)]


def session_of(graph, threads=1):
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = threads
    settings.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(graph.SerializeToString(), settings)


@torch.no_grad()
def assert_as_the_model(graph, model, tokenizer):
    session = session_of(graph, threads=4)
    for number, batch in enumerate([[""], ["", ""], [LONG], ["", LONG], *TIES, *batches(20)]):
        pairs = batch[::-1] if model.config.sentence_pairs else None
        inputs = tokenizer(batch, pairs, padding=True, padding_side=("left", "right")[number % 2], return_tensors="pt")
        expected = model(**inputs, output_tree=True)
        arrays = session.run(None, {name: inputs[name].numpy() for name in ("input_ids", "attention_mask")})
        for output, values in zip(session.get_outputs(), arrays, strict=True):
            np.testing.assert_allclose(values, expected[output.name], atol=2e-4, err_msg=f"{output.name} of {batch}")


@pytest.fixture(scope="module")
def exported(run, tmp_path_factory):
    """The `sentiment` starter, which is saved in half precision."""
    path = tmp_path_factory.mktemp("exported")
    run("artree", "export", "-m", "sentiment", "-o", path)
    return path


@pytest.fixture
def untraced(exported, monkeypatch):
    """Every model gets that starter's graph."""
    monkeypatch.setattr(folder, "classifier_graph", lambda model: onnx.load(exported / "model.onnx"))


def test_the_starters_graph_gives_what_the_model_gives_also_on_ties(exported):
    starter = TorchModel.from_pretrained("sentiment")
    assert_as_the_model(onnx.load(exported / "model.onnx"), starter.model.float(), starter.tokenizer)
    assert b"hf_mlvae_artree" not in (exported / "model.onnx").read_bytes()  # no path of the machine that made it


def test_so_does_the_papers_model_for_pairs_with_batch_norm_and_units(make_artree, word_pieces, texts):
    paper = {"tree_policy": "reinforce-macro", "sentence_pairs": True, "head_batch_norm": True}
    model = make_artree(tokenizer=word_pieces, **paper, **TASKS["number"])
    model.train()(**word_pieces(texts, texts[::-1], padding=True, return_tensors="pt"), labels=torch.rand(4))
    assert_as_the_model(folder.classifier_graph(model.eval()), model, word_pieces)


def test_copies_of_a_word_tie_and_so_lean_left(make_artree, tokenizer):
    model = make_artree(num_labels=3)
    for count in range(2, 20):
        parents = model(**tokenizer(" the" * count, return_tensors="pt"), output_tree=True).parents
        assert parents[0].tolist() == list(range(-1, count - 1))


def example_output(exported, *texts):
    """What examples/onnx_runtime.py prints, with neither this package nor torch."""
    blocked = "import runpy, sys; sys.modules.update(dict.fromkeys(['torch', 'transformers', 'hf_mlvae_artree']))"
    script = f"{blocked}; runpy.run_path({str(Path(__file__).parents[2] / 'examples' / 'onnx_runtime.py')!r})"
    return subprocess.run(
        [sys.executable, "-c", script, exported, *texts], capture_output=True, text=True, check=True
    ).stdout


def test_the_example_runs_on_an_exported_ar_tree(exported):
    printed = example_output(exported, "Not bad at all.", "A dull film")
    assert "negative: A dull film" in printed
    assert "film (" in printed


def test_files_are_not_replaced_unasked(run, untraced, tmp_path):
    command = ["artree", "export", "-m", "sentiment", "-o", tmp_path]
    (tmp_path / "tokenizer.json").write_text("mine")
    assert "--overwrite" in run(*command, fails=True).stderr
    assert (tmp_path / "tokenizer.json").read_text() == "mine"
    run(*command, "--overwrite")
    assert (tmp_path / "tokenizer.json").read_text() != "mine"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.onnx", "tokenizer.json"]


def test_a_graph_that_differs_from_the_model_is_not_written(make_artree, tokenizer, untraced, tmp_path):
    with pytest.raises(ValueError, match="logits differ"):
        folder.export_model(TorchModel(make_artree().bfloat16(), tokenizer), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_other_encoders_are_refused_by_name(make_artree):
    with pytest.raises(ValueError, match="encoder ar-forest cannot be exported"):
        folder.classifier_graph(make_artree(encoder_type="ar-forest"))
