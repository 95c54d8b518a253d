"""A vote-tree on tiny random encoders, one for each kind of tokenizer."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModel, AutoTokenizer, pipeline

from hf_mlvae_artree import ARTreeClassifier, Classifier, train_artree
from hf_mlvae_artree.classification.neural import backbone
from hf_mlvae_artree.classification.votetree.features import Sizes
from hf_mlvae_artree.classification.votetree.model import VoteModel
from tests.classification.votetree.test_fitting import FRAMES, TICKETS
from tests.pretrained_models import ENCODERS, save_encoder

TEXTS = [text for text, _ in TICKETS]


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    return save_encoder("bert", [*TEXTS, "query"], tmp_path_factory.mktemp("encoders") / "bert")


@pytest.fixture(scope="module")
def folder(bert, tmp_path_factory):
    path = tmp_path_factory.mktemp("on-a-backbone")
    train_artree(pd.DataFrame(TICKETS, columns=["text", "label"]), path, backbone=bert, set={"prompt": "query "})
    return path


def assert_shares_add_up(classifier, texts):
    for found, logits in zip(classifier.explain(texts), classifier.logits(texts), strict=True):
        np.testing.assert_allclose(np.sum([found["base"], *found["shares"]], 0), logits, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("family", ENCODERS)
def test_the_saved_folder_alone_gives_what_the_solver_measured_and_ignores_in_any_tokenizer(jsonl, tmp_path, family):
    encoder = save_encoder(family, TEXTS, tmp_path / "encoder")
    held = [
        {"title": "Lost chip", "text": "", "label": "card"},
        {"title": "late", "text": "a courier", "label": "login"},
    ]
    jsonl(held, "data/validation.jsonl")
    rows = [{"title": text, "text": f"Ref 12 {text[::-1]}", "label": label} for text, label in TICKETS]
    data, options = jsonl(rows, "data/train.jsonl").parent, {"text_column": "title,text", "ignore": [r"/ref \d+/"]}
    train_artree(data, tmp_path / "model", backbone=encoder, **options)
    shutil.rmtree(encoder)
    classifier = Classifier.from_pretrained(tmp_path / "model")
    loss = -np.log(classifier.predict_proba(held)[[0, 1], [0, 1]]).mean()
    assert json.loads((tmp_path / "model/training_run.json").read_text())["metrics"]["loss"] == pytest.approx(
        loss, 1e-3
    )
    assert_shares_add_up(classifier, rows[:5])
    noisy, clean = ({"title": title, "text": "the pin"} for title in ("my REF 77 parcel", "my parcel"))
    np.testing.assert_allclose(classifier.logits(noisy), classifier.logits(clean), atol=1e-4)
    (found,) = classifier.explain(noisy)
    assert [word for word, shares in zip(found["words"], found["shares"], strict=True) if not any(shares)] == ["REF 77"]


def test_windows_equal_the_encoder_on_each_part_after_its_prompt(bert, folder):
    model, tokenizer, vote_tree = (
        AutoModel.from_pretrained(bert),
        AutoTokenizer.from_pretrained(bert),
        VoteModel.open(folder),
    )
    words = (" ".join(TEXTS).split() * 2)[:150]
    texts, means = [" ".join(words), "my card", ""], []
    for parts in ([words[:50], words[50:100], words[100:]], [["my", "card"]]):  # a window holds 57 tokens
        inputs = [tokenizer(" ".join(["query", *part]), return_tensors="pt") for part in parts]
        with torch.no_grad():
            means.append(torch.cat([model(**one).last_hidden_state[0, 2:-1] for one in inputs]).mean(0))
    found = backbone.mean_states(vote_tree, torch.device("cpu"), texts)
    np.testing.assert_allclose(found[:2, 0, -1], torch.stack(means), atol=1e-5)
    assert np.isnan(found[2]).all()


def test_a_vote_depends_on_its_context_and_stock_tools_agree(folder):
    classifier, texts = Classifier.from_pretrained(folder), ["where is the chip", "", "parcel " * 200 + "password"]
    assert classifier.runtime.config.format_version == 5
    assert_shares_add_up(classifier, texts)
    assert classifier.explain(texts[2])[0]["words"][-1] == "password"
    stock = pipeline("text-classification", model=folder)(texts, top_k=None, function_to_apply="none", batch_size=3)
    found = [[item["score"] for item in sorted(row, key=lambda item: item["label"])] for row in stock]
    np.testing.assert_allclose(found, np.vstack([classifier.logits(text) for text in texts]), atol=1e-4)
    first, second = (one["shares"][1] for one in classifier.explain(["my chip has", "my chip is"]))
    with torch.no_grad():
        classifier.runtime.model.model.encoder.votes.context.weight.zero_()
    assert not np.allclose(first, second, atol=1e-4)
    assert not np.allclose(classifier.explain("my chip has")[0]["shares"][1], first, atol=1e-3)


def test_it_is_corrected_and_keeps_its_novelty(train, folder):
    bills = [(frame.format("invoice"), "bill") for frame in FRAMES]
    classifier = train(bills, model=folder)
    found = classifier.predict([text for text, _ in bills + TICKETS])
    assert found == [label for _, label in bills + TICKETS]
    texts = [text for text, _ in bills]
    assert classifier.novelty(texts).mean() < Classifier.from_pretrained(folder).novelty(texts).mean()
    assert classifier.runtime.novelty.profile.class_sums.any(1).tolist() == [True] * 4
    assert classifier.novelty([""]) == [1]


def test_steps_train_the_votes_and_not_the_backbone(train, bert, folder):
    stepped = train(TICKETS, model=folder, max_steps=2)
    before, after = (load_file(path / "model.safetensors") for path in (folder, stepped.folder))
    changed = {
        name for name in before if before[name].shape != after[name].shape or not before[name].equal(after[name])
    }
    assert "model.encoder.votes.context.weight" in changed
    assert not [name for name in changed if "encoder.context." in name]


def test_numbers_several_labels_the_estimator_and_the_audit_take_one(train, run, jsonl, bert):
    numbers = train([(text, 100.5 if label == "card" else 900.5) for text, label in TICKETS], backbone=bert)
    assert numbers.predict(["my card has a problem", "new parcel needed"]) == pytest.approx([100, 900], abs=150)
    assert_shares_add_up(numbers, TEXTS[:3])
    marks = np.array([[label == "card", label != "login"] for _, label in TICKETS], int)
    assert ARTreeClassifier(backbone=str(bert)).fit(TEXTS, marks).score(TEXTS, marks) > 0.9
    rows = [{"text": text, "label": label} for text, label in [*TICKETS, ("my parcel delivery", "login")]]
    assert (
        json.loads(run("artree", "audit", jsonl(rows), "--backbone", bert).stdout.splitlines()[0])["input"] == rows[-1]
    )


def test_long_texts_do_not_all_lie_nearest_to_one_of_a_few_names(folder):
    model = VoteModel.open(folder)
    names = np.random.default_rng(0).normal(size=(4, 1, *model.arrays["context.centre"].shape)).astype(np.float32)
    names[0] /= 2
    texts = names / 10  # the mean of many tokens' states is short
    model = model.centred_on(names)
    assert (model.text_states(texts) @ model.text_states(names).T).argmax(1).tolist() == [0, 1, 2, 3]


def test_a_backbone_counts_less_only_in_long_texts():
    short, paragraph, page = (Sizes.for_rows(100, tokens) for tokens in (10, 120, 1000))
    assert (short.middle_layer, short.last_layer) == (paragraph.middle_layer, paragraph.last_layer)
    assert (page.middle_layer, page.last_layer) == pytest.approx((short.middle_layer / 2, short.last_layer / 2))
