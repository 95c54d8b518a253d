import copy

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file

from hf_mlvae_artree import Classifier, train_artree
from hf_mlvae_artree.classification.training.calibration import Calibration
from hf_mlvae_artree.classification.training.row_adam import RowAdam
from hf_mlvae_artree.classification.training.spelled_rows import SpelledRows
from hf_mlvae_artree.configuration.names import MULTI, SINGLE


@pytest.mark.parametrize("sparse", [True, False])
@given(st.lists(st.lists(st.integers(0, 5), min_size=1, max_size=6), min_size=1, max_size=4))
def test_row_adam_equals_a_loop_over_the_rows_that_were_used(sparse, batches):
    torch.manual_seed(0)
    table = torch.nn.Embedding(7, 3, sparse=sparse).double()
    optimizer = RowAdam(table.parameters(), [table.weight], lr=0.1, betas=(0.9, 0.8))
    expected, squares = table.weight.detach().clone(), torch.zeros(7, 3).double()
    for step, batch in enumerate(batches, 1):
        for half in (batch[::2], batch[1::2]):  # as under gradient accumulation
            table(torch.tensor(half, dtype=torch.long)).square().sum().backward()
        optimizer.step()
        for row in set(batch):
            gradient = 2 * batch.count(row) * expected[row]
            squares[row] = 0.8 * squares[row] + 0.2 * gradient**2
            expected[row] -= 0.1 * gradient / ((squares[row] / (1 - 0.8**step)).sqrt() + 1e-8)
    torch.testing.assert_close(table.weight.detach(), expected)


def test_words_that_are_spelled_alike_learn_together_and_merge_unchanged():
    rows = SpelledRows(torch.ones(4, 2), [" refund", " refunds", " sky", ""], np.array([3, 0, 3, 0]), 10)
    rows(torch.tensor([0])).sum().backward()
    torch.optim.SGD(rows.parameters(), 1).step()
    ids = torch.tensor([0, 1, 2, 3, 1])
    assert (rows(ids)[:, 0] < 1).tolist() == [True, True, False, False, True]
    torch.testing.assert_close(rows.merged()(ids), rows(ids))


@pytest.mark.parametrize("task", [SINGLE, MULTI])
def test_calibration_undoes_overconfidence(task):
    logits = torch.randn(4000, 3) * 2
    labels = logits.softmax(1).multinomial(1)[:, 0] if task == SINGLE else logits.sigmoid().bernoulli()
    fitted = Calibration.fit(task, 3 * logits, labels, np.array([100, 101, 99]))
    assert fitted.scale == pytest.approx(1 / 3, rel=0.08)
    assert not fitted.shift.any()


def test_calibration_leans_to_a_class_that_would_seldom_be_predicted():
    logits = torch.randn(4000, 2) * 0.7 + torch.tensor([2.5, 0])
    labels = logits.softmax(1).multinomial(1)[:, 0]
    fitted = Calibration.fit(SINGLE, logits, labels, labels.bincount().numpy())
    assert fitted.of(logits).argmax(1).sum() > 2 * logits.argmax(1).sum()


@pytest.mark.parametrize("encoder", ["vote-tree", "ar-tree"])
def test_calibration_is_folded_into_the_weights(make_artree, tokenizer, texts, encoder):
    model, inputs = make_artree(encoder_type=encoder), tokenizer(texts, padding=True, return_tensors="pt")
    calibration, changed = Calibration(0.4, torch.tensor([1.0, -1])), copy.deepcopy(model)
    calibration.apply(changed)
    torch.testing.assert_close(changed(**inputs).logits, calibration.of(model(**inputs).logits))


def test_the_english_table_carries_meaning_to_words_that_training_never_saw(jsonl, tmp_path):
    words = {
        "animal": "dog cat horse cow sheep lion mouse goat",
        "city": "paris rome london berlin tokyo oslo lima cairo",
    }
    rows = [{"text": word, "label": label} for label, group in words.items() for word in group.split()]
    classifier = train_artree(jsonl(rows), tmp_path / "model", set={"eval_steps": 1000})
    assert classifier.predict(["Tiger", "Madrid", "Zürich", "rabbit"]) == ["animal", "city", "city", "animal"]


def test_other_scripts_get_tokens(jsonl, tmp_path):
    letters = "абвгдежзиклмнопрстуфхцчшщэюяαβγδεζηθικλμ"
    rows = [{"text": letter * 3, "label": "ab"[index % 2]} for index, letter in enumerate(letters)]
    data = jsonl(rows, "data/train.jsonl").parent
    jsonl([row | {"text": row["text"] + "!"} for row in rows], "data/validation.jsonl")
    settings = {"embedding_size": 8, "learning_rate": 0.03, "eval_steps": 1000}
    classifier = train_artree(data, tmp_path / "model", set=settings)
    assert classifier.predict([row["text"] for row in rows]) == [row["label"] for row in rows]


def test_factors_learn_to_turn_words_that_were_never_negated(jsonl, tmp_path):
    words = {f"{letter * 2}{other}": sign for sign, other in ((1, "x"), (-1, "y")) for letter in "abcdefgh"}
    rows = [{"text": f"it is {word}", "label": sign} for word, sign in words.items()] * 40
    rows += [{"text": f"it is not {word}", "label": -sign} for word, sign in words.items() if word[0] < "h"] * 40
    settings = {"embedding_size": 16, "use_factors": True, "most_pairs": 0, "learning_rate": 0.01, "eval_steps": 1000}
    data = jsonl(rows, "data/train.jsonl").parent
    jsonl([row | {"text": row["text"] + "."} for row in rows[:30]], "data/validation.jsonl")
    classifier = train_artree(data, tmp_path / "model", epochs=3, set=settings)
    assert classifier.predict(["it is not hhx", "it is not hhy", "it is hhx"]) == ["-1", "1", "1"]


@pytest.mark.parametrize("labels, keeps", [(("negative", "positive"), True), (("a", "b"), False)])
def test_fine_tuning_a_vote_tree_keeps_its_votes_for_the_same_labels(run, jsonl, rows, tmp_path, labels, keeps):
    data = jsonl(row | {"label": labels[row["label"] == "praise"]} for row in rows[:60])
    options = ["--max-steps=1", "--set=learning_rate=1e-9", "--set=calibrate=false"]
    run("artree", "train", data, "-m", "sentiment-votes", "-o", tmp_path / "new", *options)
    before, after = (
        Classifier.from_pretrained(name).logits("A fine film") for name in ("sentiment-votes", tmp_path / "new")
    )
    assert np.allclose(before, after, atol=1e-3) == keeps
    assert "model.encoder.scaler.trust" in load_file(tmp_path / "new" / "model.safetensors")
