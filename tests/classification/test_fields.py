import json

import numpy as np
import pandas as pd
import pytest
from transformers import pipeline

from hf_mlvae_artree import Classifier
from hf_mlvae_artree.classification.neural.torch_model import TorchModel
from hf_mlvae_artree.text.fields import join_fields

TICKETS = [
    {"Body": "The driver was late.\nAgain!", "title": "Lost parcel", "label": "LABEL_0"},
    {"Body": "Kind\x1fdriver", "title": None, "label": "LABEL_1"},
    {"Body": "", "title": " ", "label": "LABEL_1"},
]


@pytest.fixture(scope="module", params=["vote-tree", "ar-tree"])
def folder(request, make_artree, word_pieces, tmp_path_factory):
    model = make_artree(tokenizer=word_pieces, encoder_type=request.param, fields=["title", "body"])
    TorchModel(model, word_pieces).save_pretrained(folder := tmp_path_factory.mktemp("fields"))
    return folder


def test_every_form_of_input_gives_the_joined_texts_result(run, jsonl, folder):
    classifier, parts = Classifier.from_pretrained(folder), [(row["title"] or "", row["Body"]) for row in TICKETS]
    joined = list(map(join_fields, parts))
    expected, labels = classifier.logits(joined), classifier.predict(joined)
    assert labels[2] is None
    for inputs in (TICKETS, pd.DataFrame(TICKETS), parts, np.array(parts)):
        assert classifier.logits(inputs).tolist() == expected.tolist()
    explain = pipeline("tree-explanation", model=str(folder))
    for piped, own in zip(explain(pd.DataFrame(TICKETS)), classifier.explain(TICKETS), strict=True):
        assert (piped["label"], piped["fields"], piped["offsets"]) == (own["label"], own["fields"], own["offsets"])
    for columns in ([], ["--text-column", "body,title"]):
        lines = run("artree", "predict", jsonl(TICKETS), "-m", folder, *columns).stdout.splitlines()
        scores = [json.loads(line)["score"] for line in lines[:2]]
        assert scores == pytest.approx(classifier.predict_proba(joined)[:2].max(1))
    assert classifier.evaluate(pd.DataFrame(TICKETS))["texts"] == 2


def test_an_explanation_gives_each_words_field_and_each_fields_share(run, folder):
    classifier = Classifier.from_pretrained(folder)
    result, untitled, _ = classifier.explain(TICKETS)
    texts = {"title": TICKETS[0]["title"], "body": TICKETS[0]["Body"]}
    assert (result["fields"], set(untitled["fields"])) == (["title"] * 2 + ["body"] * 7, {"body"})
    assert result["words"] == [
        texts[name][slice(*span)] for name, span in zip(result["fields"], result["offsets"], strict=True)
    ]
    if "shares" in result:
        shares = result["field_shares"]
        np.testing.assert_allclose(shares["title"], np.sum(result["shares"][:2], 0), atol=1e-6)
        np.testing.assert_allclose(
            np.sum([result["base"], *shares.values()], 0), classifier.logits(texts)[0], atol=1e-5
        )
        lines = run("artree", "explain", *texts.values(), "-m", folder).stdout.splitlines()
        title = next(place for place, line in enumerate(lines) if line.startswith("title "))
        assert lines[title].endswith(": Lost parcel")
        assert lines[title + 1].endswith(": The driver was late.") and lines[title + 2] == "Again!"


def test_a_wrong_number_of_fields_is_refused(run, jsonl, folder):
    classifier = Classifier.from_pretrained(folder)
    for inputs in (["Lost parcel"], [{"title": "Lost parcel"}], [("a", "b", "c")]):
        with pytest.raises(ValueError, match="'body'"):
            classifier.predict(inputs)
    command = ["artree", "predict", jsonl(TICKETS), "-m", folder, "--text-column", "title"]
    assert "reads 2 text columns" in run(*command, fails=True).stderr
    assert "2 at a time" in run("artree", "explain", "Lost", "-m", folder, fails=True).stderr
