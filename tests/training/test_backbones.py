import json
import shutil

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModel, pipeline

from hf_mlvae_artree.classification.neural.start import on_backbone
from hf_mlvae_artree.modeling import pretrained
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
    run("artree", "train", data, "-o", model, "--backbone", backbone, "--encoder=ar-tree", *options)
    shutil.rmtree(backbone)
    figures = json.loads(run("artree", "evaluate", jsonl(rows[:20]), "-m", model, "--json", "--faithfulness").stdout)
    assert figures["accuracy"] > 0.85
    assert figures["faithfulness"]["leave-one-out"]["comprehensiveness"] > 0
    tree = pipeline("tree-explanation", model=str(model))("Lost, and misdelivered.", subtrees=True)
    assert tree["words"] == ["Lost", ",", "and", "misdelivered", "."]


@pytest.mark.parametrize("frozen", [False, True])
def test_only_a_frozen_backbone_keeps_its_weights(run, jsonl, rows, corpus, tmp_path, frozen):
    backbone = save_encoder("bert", corpus, tmp_path / "backbone")
    options = ["--backbone", backbone, "--max-steps", 2, "--freeze-backbone" if frozen else "--policy=evidence"]
    run("artree", "train", jsonl(rows[:30]), "-o", tmp_path / "model", *options)
    name = "encoder.layer.0.output.dense.weight"
    after = load_file(tmp_path / "model/model.safetensors")[f"model.backbone.{name}"]
    assert torch.equal(after, load_file(backbone / "model.safetensors")[name]) == frozen


@pytest.mark.parametrize("pairs", [False, True])
@pytest.mark.parametrize("side", ["left", "right"])
def test_outputs_depend_on_neither_the_batch_nor_the_padding(corpus, texts, tmp_path, side, pairs):
    classifier = on_backbone(str(save_encoder("bert", corpus, tmp_path)), {"sentence_pairs": pairs})
    model, tokenizer = classifier.model, classifier.tokenizer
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
