"""The paper's `ar-tree` as a graph, and the folder that any export writes."""

import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch

from hf_mlvae_artree.classification.neural.export import folder
from hf_mlvae_artree.classification.neural.export.graph import FLOAT, Graph, Value
from hf_mlvae_artree.classification.neural.torch_model import TorchModel
from tests.classification.strategies import LONG, PIECES, TASKS

SETUPS = TASKS | {
    "pairs": {"tree_policy": "reinforce-macro", "sentence_pairs": True, "head_batch_norm": True},
    "phrase-evidence": {"tree_policy": "phrase-evidence"},
}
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


@pytest.mark.parametrize("kind, side", [("tokenizer", "left"), ("word_pieces", "right")])
@pytest.mark.parametrize("name", SETUPS)
def test_the_graph_gives_what_the_model_gives_also_on_ties(request, make_artree, texts, name, kind, side):
    tokenizer = request.getfixturevalue(kind)
    torch.manual_seed(0)
    model = make_artree(tokenizer=tokenizer, **SETUPS[name])

    def encoded(batch):
        pairs = batch[::-1] if model.config.sentence_pairs else None
        return tokenizer(batch, pairs, padding=True, padding_side=side, return_tensors="pt")

    if name not in TASKS:  # for the counts and statistics
        model.train()(**encoded(texts), labels=torch.tensor([0, 1, 1, 0]))
    session = session_of(folder.classifier_graph(model.eval()))
    for batch in [[""], ["", LONG], *TIES, *batches(25)]:
        inputs = encoded(batch)
        with torch.no_grad():
            expected = model(**inputs, output_tree=True)
        arrays = session.run(None, {key: values.numpy() for key, values in inputs.items()})
        for output, values in zip(session.get_outputs(), arrays, strict=True):
            np.testing.assert_allclose(values, expected[output.name], atol=2e-4, err_msg=f"{output.name} of {batch}")


def test_copies_of_a_word_tie_and_so_lean_left(make_artree, tokenizer):
    model = make_artree(num_labels=3)
    for count in range(2, 20):
        parents = model(**tokenizer(" the" * count, return_tensors="pt"), output_tree=True).parents
        assert parents[0].tolist() == list(range(-1, count - 1))


def test_sums_at_repeated_rows_are_right_on_four_threads():
    graph = Graph()
    rows = Value(graph, "rows").apply("Reshape", [-1])
    sums = graph.full(0.0, 2, 77).put(rows, graph.full(1.0, rows.size(), 77), "add")
    session = session_of(graph.model(["rows"], {"sums": (sums, FLOAT, [2, 77])}), threads=4)
    for _ in range(20):
        assert (session.run(None, {"rows": np.arange(20_000)[None] % 2})[0] == 10_000).all()


def example_output(exported, *texts):
    """What examples/onnx_runtime.py prints, with neither this package nor torch."""
    blocked = "import runpy, sys; sys.modules.update(dict.fromkeys(['torch', 'transformers', 'hf_mlvae_artree']))"
    script = f"{blocked}; runpy.run_path({str(Path(__file__).parents[2] / 'examples' / 'onnx_runtime.py')!r})"
    return subprocess.run(
        [sys.executable, "-c", script, exported, *texts], capture_output=True, text=True, check=True
    ).stdout


def test_the_example_runs_on_an_exported_starter(run, tmp_path):
    run("artree", "export", "-m", "sentiment", "-o", tmp_path)
    printed = example_output(tmp_path, "Not bad at all.", "A dull film")
    assert "negative: A dull film" in printed
    assert "film (" in printed


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_exports_and_files_are_not_replaced_unasked(run, make_artree, tokenizer, tmp_path, dtype):
    TorchModel(make_artree().to(dtype), tokenizer).save_pretrained(tmp_path / "model")
    command = ["artree", "export", "-m", tmp_path / "model", "-o", tmp_path / "out"]
    run(*command)
    (tmp_path / "out/tokenizer.json").write_text("mine")
    assert "--overwrite" in run(*command, fails=True).stderr
    assert (tmp_path / "out/tokenizer.json").read_text() == "mine"
    run(*command, "--overwrite")
    assert (tmp_path / "out/tokenizer.json").read_text() != "mine"
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["model.onnx", "tokenizer.json"]


def test_a_graph_that_differs_from_the_model_is_not_written(make_artree, tokenizer, tmp_path, monkeypatch):
    other = folder.classifier_graph(make_artree())
    monkeypatch.setattr(folder, "classifier_graph", lambda model: other)
    with pytest.raises(ValueError, match="logits differ"):
        folder.export_model(TorchModel(make_artree(), tokenizer), tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_other_encoders_are_refused_by_name(make_artree):
    with pytest.raises(ValueError, match="encoder ar-forest cannot be exported"):
        folder.classifier_graph(make_artree(encoder_type="ar-forest"))
