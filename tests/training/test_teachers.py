import json

import numpy as np
import pytest
import torch
from sentence_transformers import SentenceTransformer
from transformers import AutoModelForSequenceClassification

from hf_mlvae_artree import train_artree
from hf_mlvae_artree.classification.neural.classifier_teacher import ClassifierTeacher
from hf_mlvae_artree.classification.neural.encoder_teacher import EncoderTeacher
from hf_mlvae_artree.classification.votetree.vocabulary import as_text, meanings
from tests.pretrained_models import save_encoder

CPU = torch.device("cpu")


@pytest.fixture
def corpus(rows):
    return [row["text"] for row in rows]


@pytest.mark.parametrize("labelled, steps", [(0, []), (40, ["--epochs", 2])])
def test_a_student_learns_the_teachers_labels(run, jsonl, rows, tmp_path, labelled, steps):
    small = ["--set=embedding_size=16", "--set=hidden_size=16"]
    run("artree", "train", jsonl(rows), "-o", tmp_path / "teacher", *small)
    data = jsonl([*rows[:labelled], *({"text": row["text"]} for row in rows[labelled:200])], "mostly-plain.jsonl")
    options = ["--teacher", tmp_path / "teacher", "--set=variations=300", *small, *steps]
    run("artree", "train", data, "-o", tmp_path / "model", *options)
    assert json.loads((tmp_path / "model/training_run.json").read_text())["rows"] > 470
    figures = json.loads(run("artree", "evaluate", jsonl(rows[200:]), "-m", tmp_path / "model", "--json").stdout)
    assert figures["accuracy"] > 0.9


def test_a_students_last_columns_start_from_the_teachers_states(jsonl, corpus, tmp_path):
    folder = save_encoder("bert", corpus, tmp_path / "teacher", AutoModelForSequenceClassification)
    data, settings = jsonl({"text": text} for text in corpus), {"embedding_size": 11, "variations": 0}
    student = train_artree(data, tmp_path / "student", teacher=folder, set=settings).runtime.model
    teacher, words = ClassifierTeacher(str(folder), CPU), [as_text(word) or "." for word in meanings(student.tokenizer)]
    with torch.no_grad():
        alone = [teacher.model.bert(**teacher.tokenizer(word, return_tensors="pt"))[0][0].mean(0) for word in words]
    states = torch.stack(alone).float()
    first = torch.linalg.svd(states - states.mean(0), full_matrices=False).U[:, 0]
    last_column = torch.from_numpy(student.arrays["model.embed_tokens.weight"][:, -1])
    assert abs(torch.cosine_similarity(last_column, first, dim=0)) > 0.95


def test_a_teacher_that_is_a_classifier_must_have_the_same_labels(run, jsonl, rows, corpus, tmp_path):
    other = save_encoder("bert", corpus, tmp_path / "other", AutoModelForSequenceClassification)
    result = run("artree", "train", jsonl(rows), "-o", tmp_path / "m", "--teacher", other, fails=True)
    assert "use the teacher's names" in result.stderr


@pytest.mark.parametrize("options", [{}, {"encoder": "cnn", "epochs": 8}])
def test_a_student_learns_from_an_encoder_what_no_labelled_row_shows(jsonl, corpus, tmp_path, monkeypatch, options):
    """The teacher knows which made-up words belong together. Only one word of each kind has a label."""
    kinds = {"a": ["zarp", "quonk", "vlim"], "b": ["dweeg", "mubb", "trox"]}

    def vectors(self, texts):
        return np.array(
            [[word in kinds["a"], word in kinds["b"]] for word in map(str.split, texts) for word in word[:1]],
            np.float32,
        )

    monkeypatch.setattr(EncoderTeacher, "vectors", vectors)
    rows = [
        {"text": f"{word} {end}", "label": label if word == words[0] else None}
        for label, words in kinds.items()
        for word in words
        for end in ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
    ]
    student = train_artree(
        jsonl(rows), tmp_path / "model", teacher=save_encoder("bert", corpus, tmp_path / "e"), **options
    )
    assert student.predict(["quonk", "vlim", "mubb", "trox"]) == ["a", "a", "b", "b"]


def test_an_encoder_reads_with_the_pooling_length_and_prompt_of_its_folder(corpus, tmp_path):
    folder = tmp_path / "encoder"
    SentenceTransformer(str(save_encoder("bert", corpus, tmp_path / "plain"))).save(str(folder))
    changes = [
        ("1_Pooling/config.json", {}),
        ("1_Pooling/config.json", {"pooling_mode": "cls"}),
        ("sentence_bert_config.json", {"max_seq_length": 6}),
        ("config_sentence_transformers.json", {"prompts": {"own": "the driver "}, "default_prompt_name": "own"}),
    ]
    found = []
    for name, values in changes:
        (folder / name).write_text(json.dumps(json.loads((folder / name).read_text()) | values))
        found.append(EncoderTeacher(str(folder), None, CPU).vectors(corpus[:5]))
        np.testing.assert_allclose(found[-1], SentenceTransformer(str(folder)).encode(corpus[:5]), atol=1e-5)
    assert len({vectors.tobytes() for vectors in found}) == len(changes)  # none came from another's cache


def test_a_pickle_in_an_encoders_folder_is_refused(corpus, tmp_path):
    folder = save_encoder("bert", corpus, tmp_path)
    (folder / "2_Dense").mkdir()
    torch.save({}, folder / "2_Dense" / "pytorch_model.bin")
    with pytest.raises(ValueError, match="never opened"):
        EncoderTeacher(str(folder), None, CPU)
