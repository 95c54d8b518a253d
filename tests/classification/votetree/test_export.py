"""The vote-tree's frozen tables and graph, against the model. Tracing is slow, so one model has every part."""

import numpy as np
import onnx
import pandas as pd
import pytest
import torch
from tokenizers import Tokenizer
from transformers import AutoModel, AutoTokenizer

from hf_mlvae_artree import ARTreeForSequenceClassification, Classifier, train_artree
from hf_mlvae_artree.classification.neural.export.vote_graph import FrozenVoteTree
from hf_mlvae_artree.classification.neural.torch_model import TorchModel
from tests.classification.strategies import LONG, TASKS, assert_same_tree
from tests.classification.test_export import TIES, batches, example_output, session_of
from tests.pretrained_models import save_encoder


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


def assert_graph_as_the_model(exported, classifier, batches):
    """With the exported tokenizer, on four threads. Returns the session, and the last batch's inputs."""
    graph = onnx.load(exported / "model.onnx")
    assert b"votetree" not in graph.SerializeToString()  # no path of the machine that made it
    session, tokenizer = session_of(graph, threads=4), Tokenizer.from_file(str(exported / "tokenizer.json"))
    for number, batch in enumerate(batches):
        inputs = classifier.tokenizer(
            batch, padding=True, padding_side=("left", "right")[number % 2], return_tensors="pt"
        )
        assert [tokenizer.encode(text).ids for text in batch] == classifier.tokenizer(batch)["input_ids"]
        arrays = {name: inputs[name].numpy() for name in ("input_ids", "attention_mask")}
        assert_as_the_model(classifier.model.float(), inputs, session.run(None, arrays))
    return session, arrays


def test_the_default_starter_exports_with_its_shares(run, tmp_path):
    run("artree", "export", "-o", tmp_path)
    (expected,) = Classifier.from_pretrained("sentiment-votes").explain("Not bad at all.")
    title, *words = map(str.split, example_output(tmp_path, "Not bad at all.").splitlines())
    assert title[0] == "positive:"
    assert [word[1] for word in words] == expected["words"]
    assert [float(word[0]) for word in words] == pytest.approx([shares[1] for shares in expected["shares"]], abs=0.011)
    turns = ["It is not good, but never dull. Not bad!", "no no but but not"]
    starter = TorchModel.from_pretrained("sentiment-votes")
    assert_graph_as_the_model(tmp_path, starter, [[""], ["", LONG], turns, *TIES, *batches(20)])


def test_one_with_a_backbone_fields_and_factors_gives_the_same_each_time(run, rows, tmp_path):
    encoder = save_encoder("xlm-roberta", [row["text"] for row in rows[:50]], tmp_path / "encoder")
    tokenizer = AutoTokenizer.from_pretrained(encoder)
    tokenizer.add_special_tokens({"mask_token": "<mask>"})  # as in XLM-R, it comes after the vocabulary
    tokenizer.save_pretrained(encoder)
    model = AutoModel.from_pretrained(encoder)
    model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    model.save_pretrained(encoder)
    frame = pd.DataFrame(rows[:45]).assign(title="Not the parcel", label=["a", "b", "c"] * 15)
    options = {"text_column": "title,text", "ignore": ["zzz"]}
    train_artree(frame, tmp_path / "model", backbone=encoder, **options)
    trained = TorchModel.from_pretrained(tmp_path / "model")
    trained.config.use_factors = True  # which training would not give it
    trained.config.vote_constants |= {"has_grammar": True, "polarity": [-0.8, 0.6, 0.0]}
    trained.config.vote_constants["longest_run"] = 4  # which leaves fewer rounds to trace
    model = ARTreeForSequenceClassification(trained.config)
    model.load_state_dict(trained.model.state_dict(), strict=False)
    model.model.encoder.scaler.grammar.normal_()
    TorchModel(model, trained.tokenizer).save_pretrained(tmp_path / "model")
    run("artree", "export", "-m", tmp_path / "model", "-o", tmp_path / "exported")

    texts = [[""], ["zzz"], ["a <mask> zzz\x1fnot the parcel", "\x1fdriver"], *batches(8), [f"{LONG}\x1fthe end"] * 2]
    session, arrays = assert_graph_as_the_model(
        tmp_path / "exported", TorchModel.from_pretrained(tmp_path / "model"), texts
    )
    assert len({session.run(["logits"], arrays)[0].tobytes() for _ in range(30)}) == 1
