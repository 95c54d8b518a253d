import datasets
import numpy as np
import pandas as pd
import pytest
import torch
from transformers import pipeline

from hf_mlvae_artree import starter, train_artree
from hf_mlvae_artree.classification.neural.faithfulness import RankingTrial
from hf_mlvae_artree.classification.neural.torch_model import TorchModel
from hf_mlvae_artree.configuration.names import ENCODERS
from hf_mlvae_artree.text.parent_lists import spans
from tests.pretrained_models import save_encoder


@pytest.fixture(scope="module")
def explain():
    return pipeline("tree-explanation", model=starter("sentiment"))


@pytest.mark.parametrize(
    "words",
    [
        ["Slow", ",", "but", "wonderful", "."],
        ["“", "ZZYZXIAN", "”", "isn’t", "naïve", ".", "🙂", "cafe\u0301", "!"],
        ["[", "PAD", "]", "привет", "好", "看"],
        ["Fine"],
        [],
    ],
)
def test_nodes_are_whole_words_as_they_were_typed(explain, words):
    text = " " + "  ".join(words)
    result = explain(text)
    assert list(result) == ["label", "score", "words", "offsets", "parents", "importance"]
    assert result["words"] == words == [text[start:stop] for start, stop in result["offsets"]]
    assert result["parents"].count(-1) == bool(words)
    assert all(
        result["importance"][up] >= result["importance"][at] for at, up in enumerate(result["parents"]) if up >= 0
    )


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("encoder", ENCODERS)
def test_batches_agree_with_single_texts_and_with_classification(
    make_artree, tokenizer, texts, monkeypatch, encoder, side
):
    monkeypatch.setattr(tokenizer, "padding_side", side)
    model = make_artree(encoder_type=encoder).double()
    explain, classify = (
        pipeline(task, model=model, tokenizer=tokenizer) for task in ("tree-explanation", "text-classification")
    )
    for text, together in zip(texts, explain(texts, batch_size=4), strict=True):
        alone = explain(text)
        assert (alone["words"], alone["parents"]) == (together["words"], together["parents"])
        expected = classify(text)[0] if text else {"label": None, "score": None}
        assert (together["label"], together["score"]) == (expected["label"], pytest.approx(expected["score"]))


def test_a_subtree_is_judged_as_its_words_alone(explain):
    result = explain("The plot is dull, but the acting is wonderful", subtrees=True)
    for span, label, score in zip(
        spans(result["parents"]), result["subtree_labels"], result["subtree_scores"], strict=True
    ):
        alone = explain(" ".join(result["words"][span.start : span.stop]))
        assert (alone["label"], alone["score"]) == (label, pytest.approx(score, abs=1e-5))
    assert set(result["subtree_labels"]) == {"negative", "positive"}


def test_a_pair_has_two_trees(make_artree, tokenizer):
    explain = pipeline("tree-explanation", model=make_artree(sentence_pairs=True), tokenizer=tokenizer)
    result = explain({"text": "A box fell", "text_pair": "It rained"}, subtrees=True)
    assert result["words"] == ["A", "box", "fell", "It", "rained"]
    roots = [at for at, parent in enumerate(result["parents"]) if parent < 0]
    assert [result["subtree_scores"][root] for root in roots] == pytest.approx([result["score"]] * 2)
    with pytest.raises(ValueError, match="pairs"):
        explain("A box fell")


@pytest.mark.parametrize(
    "column",
    [
        tuple,
        iter,
        np.array,
        lambda texts: pd.Series(texts, [5, 3]),
        lambda t: datasets.Dataset.from_dict({"a": t})["a"],
    ],
)
def test_any_column_of_texts_is_taken(explain, column):
    assert [tree["label"] for tree in explain(column(["A lovely film.", "A dull film."]))] == ["positive", "negative"]


def test_results_show_in_a_notebook(explain):
    assert explain("Good.")._repr_html_().startswith("<svg")
    assert explain(["Good.", "Bad."])._repr_html_().count("<svg") == 2


@pytest.mark.parametrize(
    "text, label",
    [
        ("WONDERFUL FILM", "positive"),
        ("It isn’t funny.", "negative"),
        ("This is not good.", "negative"),
        ("Slow, but wonderful.", "positive"),
        ("Great cast,but a dull,lifeless film", "negative"),
    ],
)
def test_the_starter_copes_with_text_as_people_type_it(explain, text, label):
    assert explain(text)["label"] == label


def test_faithfulness_equals_rewriting_the_text(explain):
    words = ["a", "dull", "and", "utterly", "lifeless", "film"]
    classifier = TorchModel(explain.model, explain.tokenizer)
    trial = RankingTrial(classifier, explain.tokenizer([" ".join(words)])["input_ids"])

    def probability(kept):
        logits = classifier.outputs([" ".join(words[at] for at in sorted(kept))]).logits
        return torch.tensor(logits).softmax(1)[0, trial.predicted[0]].item()

    ranking, whole, tops = [4, 1, 3, 0, 5, 2], probability(range(6)), [1, 1, 1, 2, 3]
    assert trial.judge([ranking]) == {
        "comprehensiveness": pytest.approx(whole - sum(probability(ranking[top:]) for top in tops) / 5, abs=1e-5),
        "sufficiency": pytest.approx(whole - sum(probability(ranking[:top]) for top in tops) / 5, abs=1e-5),
    }
    assert trial.leave_one_out() == [sorted(range(6), key=lambda at: probability({*range(6)} - {at}))]


def test_gradient_times_input_equals_finite_differences(make_artree, tokenizer):
    model = make_artree(encoder_type="bilstm").double()
    rows = tokenizer(["Splendid courier, zero fuss"])["input_ids"]
    trial = RankingTrial(TorchModel(model, tokenizer), rows)
    word_of_token = torch.tensor(trial.trees[0].word_ids)

    def probability(word):
        scale = 1 + 1e-5 * (word_of_token == word).double()[:, None]
        with model.get_input_embeddings().register_forward_hook(lambda module, inputs, output: output * scale):
            return model(torch.tensor(rows)).logits.softmax(1)[0, trial.predicted[0]].item()

    assert trial.gradient_times_input() == [sorted(range(5), key=probability, reverse=True)]


def test_a_frozen_backbone_is_not_set_beside_gradients_that_it_stops(rows, tmp_path):
    encoder = save_encoder("bert", [row["text"] for row in rows[:20]], tmp_path / "encoder")
    classifier = train_artree(pd.DataFrame(rows[:12]), tmp_path / "model", backbone=encoder).runtime
    report = RankingTrial(classifier, classifier.tokenizer([rows[0]["text"]])["input_ids"]).report()
    assert list(report) == ["tree", "random", "tf-idf", "leave-one-out"]
