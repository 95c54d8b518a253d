"""The vote-tree's frozen tables and its graph, against the model. Tracing is slow, so one model has every part."""

import numpy as np
import onnx
import pytest
import torch

from hf_mlvae_artree import Classifier
from hf_mlvae_artree.classification.neural.export.vote_graph import FrozenVoteTree
from hf_mlvae_artree.classification.neural.torch_model import TorchModel
from tests.classification.strategies import FULL, LONG, TASKS, assert_same_tree
from tests.classification.test_export import TIES, batches, example_output, session_of


@torch.no_grad()
def assert_as_the_model(model, inputs, found):
    expected, (logits, parents, shares, word_ids) = model(**inputs, output_tree=True), map(np.asarray, found)
    np.testing.assert_allclose(logits, expected.logits, atol=2e-4)
    np.testing.assert_allclose(shares, expected.shares, atol=2e-4)
    np.testing.assert_array_equal(word_ids, expected.word_ids)
    for own, wanted, scores in zip(parents.tolist(), expected.parents.tolist(), expected.importance, strict=True):
        assert_same_tree([p for p in own if p > -2], [p for p in wanted if p > -2], scores.tolist())


@pytest.mark.parametrize("settings", [*TASKS.values(), {"use_factors": False}, {"vote_constants": {}}])
def test_the_frozen_tables_give_what_the_model_gives(make_artree, tokenizer, texts, settings):
    model = make_artree(encoder_type="vote-tree", **settings)
    inputs = tokenizer([*texts, LONG], padding=True, return_tensors="pt")
    with torch.no_grad():
        assert_as_the_model(model, inputs, FrozenVoteTree(model)(**inputs))


def test_the_graph_gives_what_the_model_gives_each_time_on_four_threads(run, make_artree, word_pieces, tmp_path):
    model = make_artree(tokenizer=word_pieces, encoder_type="vote-tree", vote_constants=FULL, num_labels=77)
    TorchModel(model, word_pieces).save_pretrained(tmp_path / "model")
    run("artree", "export", "-m", tmp_path / "model", "-o", tmp_path / "exported")
    (expected,) = Classifier.from_pretrained(tmp_path / "model").explain("the parcel")
    printed = example_output(tmp_path / "exported", "the parcel")
    assert printed.startswith(f"{expected['label']}: the parcel")
    assert printed.count("(root)") == printed.count("(below ") == 1

    graph = onnx.load(tmp_path / "exported" / "model.onnx")
    assert b"votetree" not in graph.SerializeToString()  # no path of the machine that made it
    session = session_of(graph, threads=4)
    for number, batch in enumerate([[""], ["", LONG], *TIES, *batches(25), [LONG] * 8]):
        inputs = word_pieces(batch, padding=True, padding_side=("left", "right")[number % 2], return_tensors="pt")
        arrays = {key: values.numpy() for key, values in inputs.items()}
        assert_as_the_model(model, inputs, session.run(None, arrays))
    assert len({session.run(["logits"], arrays)[0].tobytes() for _ in range(300)}) == 1
