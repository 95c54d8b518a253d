import json
import shutil

import datasets
import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModel, AutoModelForSequenceClassification, pipeline

from hf_mlvae_artree import ARTreeConfig
from hf_mlvae_artree.classification.neural.distillation import ClassifierTeacher
from hf_mlvae_artree.classification.options import ARTreeOptions
from hf_mlvae_artree.classification.training.embeddings import as_text, spellings
from hf_mlvae_artree.classification.training.settings import ARTreeSettings
from hf_mlvae_artree.classification.training.start import new_classifier, on_backbone
from hf_mlvae_artree.modeling import pretrained
from hf_mlvae_artree.text.word_pieces import count_words
from tests.pretrained_models import ENCODERS, save_encoder


@pytest.fixture
def corpus(rows):
    return [row["text"] for row in rows]


@pytest.mark.parametrize("family", ENCODERS)
def test_a_backbone_trains_and_explains_whole_words_with_no_further_download(
    run, jsonl, rows, corpus, tmp_path, family
):
    backbone, model, data = save_encoder(family, corpus, tmp_path / "backbone"), tmp_path / "model", jsonl(rows)
    options = ["--epochs", 3, "--set=learning_rate=0.01", "--set=embedding_rate=1", "--set=bf16=false"]
    run("artree", "train", data, "-o", model, "--backbone", backbone, *options)
    shutil.rmtree(backbone)
    figures = json.loads(run("artree", "evaluate", jsonl(rows[:20]), "-m", model, "--json", "--faithfulness").stdout)
    assert figures["accuracy"] > 0.85
    assert figures["faithfulness"]["leave-one-out"]["comprehensiveness"] > 0
    tree = pipeline("tree-explanation", model=str(model))("Lost, and misdelivered.", subtrees=True)
    assert tree["words"] == ["Lost", ",", "and", "misdelivered", "."]


@pytest.mark.parametrize("frozen", [False, True])
def test_only_a_frozen_backbone_keeps_its_weights(run, jsonl, rows, corpus, tmp_path, frozen):
    backbone = save_encoder("bert", corpus, tmp_path / "backbone")
    options = ["--backbone", backbone, "--max-steps", 2, *["--freeze-backbone"] * frozen]
    run("artree", "train", jsonl(rows[:30]), "-o", tmp_path / "model", *options)
    name = "encoder.layer.0.output.dense.weight"
    after = load_file(tmp_path / "model/model.safetensors")[f"model.backbone.{name}"]
    assert torch.equal(after, load_file(backbone / "model.safetensors")[name]) == frozen


@pytest.mark.parametrize("pairs", [False, True])
@pytest.mark.parametrize("side", ["left", "right"])
def test_outputs_depend_on_neither_the_batch_nor_the_padding(corpus, texts, tmp_path, side, pairs):
    model, tokenizer = on_backbone(str(save_encoder("bert", corpus, tmp_path)), {"sentence_pairs": pairs})
    inputs = [(text, "And then?") if pairs else text for text in texts]
    alone = torch.cat([model.eval()(**tokenizer([one], return_tensors="pt")).logits for one in inputs])
    torch.testing.assert_close(
        model(**tokenizer(inputs, padding=True, padding_side=side, return_tensors="pt")).logits, alone
    )


def test_grouping_by_length_equals_one_padded_pass(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(pretrained, "_CPU_GROUP_TOKENS", 12)
    model, ids = AutoModel.from_pretrained(save_encoder("bert", corpus, tmp_path)), torch.randint(4, 50, (5, 9))
    mask = torch.arange(9) < torch.tensor([3, 9, 0, 5, 4])[:, None]
    torch.testing.assert_close(
        pretrained.token_states(model, mask, input_ids=ids), model(ids, mask).last_hidden_state[mask]
    )


@pytest.fixture
def teacher(run, jsonl, rows, tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    options = ["--epochs", 2, "--set=embedding_size=16", "--set=hidden_size=16", "--set=learning_rate=0.02"]
    run("artree", "train", jsonl(rows), "-o", tmp_path / "teacher", *options)
    return tmp_path / "teacher"


@pytest.mark.parametrize("labelled", [0, 40])
def test_a_student_learns_the_teachers_labels(run, jsonl, rows, tmp_path, teacher, labelled):
    data = jsonl([*rows[:labelled], *({"text": row["text"]} for row in rows[labelled:200])], "mostly-plain.jsonl")
    options = ["--teacher", teacher, "--epochs", 2, "--set=variations=300", "--set=hidden_size=16"]
    assert "on 480 texts" in run("artree", "train", data, "-o", tmp_path / "model", *options).stderr
    figures = json.loads(run("artree", "evaluate", jsonl(rows[200:]), "-m", tmp_path / "model", "--json").stdout)
    assert figures["accuracy"] > 0.9


def test_a_students_last_columns_start_from_the_teachers_states(corpus, tmp_path):
    teacher = ClassifierTeacher(
        str(save_encoder("bert", corpus, tmp_path, AutoModelForSequenceClassification)), torch.device("cpu")
    )
    options, values = ARTreeOptions(), {"embedding_size": 11, "encoder_type": "ar-tree"}
    student = new_classifier(count_words(corpus), values, options, ARTreeSettings.of(options, ARTreeConfig), teacher)
    words = [as_text(word) or "." for word in spellings(student.tokenizer)]
    with torch.no_grad():
        alone = [teacher.model.bert(**teacher.tokenizer(word, return_tensors="pt"))[0][0].mean(0) for word in words]
    states = torch.stack(alone).float()
    first = torch.linalg.svd(states - states.mean(0), full_matrices=False).U[:, 0]
    assert abs(torch.cosine_similarity(student.model.get_input_embeddings().weight[:, -1], first, dim=0)) > 0.95


def test_a_teacher_that_is_a_classifier_must_have_the_same_labels(run, jsonl, rows, corpus, tmp_path):
    other = save_encoder("bert", corpus, tmp_path / "other", AutoModelForSequenceClassification)
    result = run("artree", "train", jsonl(rows), "-o", tmp_path / "m", "--teacher", other, fails=True)
    assert "use the teacher's names" in result.stderr


def test_an_encoder_labels_the_rows_that_have_no_label(run, jsonl, rows, corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    data, bare = jsonl([*rows[:60], *({"text": row["text"]} for row in rows[60:100])]), tmp_path / "bare"
    result = run("artree", "train", data, "-o", tmp_path / "m", "--teacher", save_encoder("bert", corpus, bare))
    assert "The teacher learns from 60 texts, and labels 40." in result.stderr
