"""A pretrained part gives its own outputs through us, or is refused before training."""

import json

import datasets
import pytest
import torch
from tokenizers.processors import TemplateProcessing
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM, AutoTokenizer, T5EncoderModel

from hf_mlvae_artree.generation.training.start import Parts, new_space
from hf_mlvae_artree.training.pretrained_parts import load_encoder
from hf_mlvae_artree.training.splits import Splits
from tests.pretrained_models import save_decoder, save_encoder

HEADS = {"num_key_value_heads": 2, "pad_token_id": None, "initializer_range": 0.5}
WORKING = {
    "granite": HEADS | {"logits_scaling": 4.0, "embedding_multiplier": 3.0},
    "cohere": HEADS | {"logit_scale": 0.25},
    "gemma2": HEADS | {"final_logit_softcapping": 1.5, "head_dim": 8},
    "opt": {"word_embed_proj_dim": 8, "ffn_dim": 16, "pad_token_id": 0},
}
REFUSED = {
    "roberta": ({}, "computes its logits"),
    "t5": ({"auto_class": AutoModel, "d_kv": 8, "d_ff": 16, "num_layers": 1}, "not a causal language model"),
    "hyperclovax": (HEADS | {"logits_scaling": 4.0}, "computes its logits"),
    "lfm2": (HEADS | {"num_hidden_layers": 2, "layer_types": ["conv", "full_attention"]}, "cannot serve as a decoder"),
}


@pytest.fixture
def corpus(rows):
    return [row["text"] for row in rows]


def space_on(corpus, **parts):
    data = datasets.Dataset.from_dict({"text": corpus})
    parts = Parts(**{role: str(folder) for role, folder in parts.items()})
    return new_space(Splits(data, data, len(data)), {"latent_size": 4, "plan_size": 8, "vocab_size": 300}, parts)


@pytest.mark.parametrize("family", WORKING)
def test_a_decoder_keeps_its_own_logits_and_loss(corpus, tmp_path, family):
    model = space_on(corpus, decoder=save_decoder(family, corpus, tmp_path / "own", **WORKING[family])).model
    model.save_pretrained(tmp_path / "ours")
    model, ids = AutoModelForCausalLM.from_pretrained(tmp_path / "ours"), torch.arange(260, 280)[None]
    ours, own = model(ids, labels=ids), model.decoder.language_model(ids, labels=ids)
    torch.testing.assert_close(ours.logits, own.logits, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(ours.reconstruction[0], 19 * own.loss)


@pytest.mark.parametrize("family", REFUSED)
def test_a_decoder_that_would_go_wrong_is_refused(corpus, tmp_path, family):
    settings, message = REFUSED[family]
    with pytest.raises(ValueError, match=message):
        space_on(corpus, decoder=save_decoder(family, corpus, tmp_path, **settings))


def test_roberta_reads_a_text_that_fills_its_positions(corpus, tmp_path):
    save_encoder("roberta", corpus, tmp_path, max_position_embeddings=34)
    space, text = space_on(corpus, encoder=tmp_path), "late " * 100
    assert space.encoder_tokenizer.model_max_length == 33
    inputs = AutoTokenizer.from_pretrained(tmp_path)(text, truncation=True, max_length=33, return_tensors="pt")
    own = AutoModel.from_pretrained(tmp_path)(**inputs).last_hidden_state.mean(1)
    torch.testing.assert_close(space.model.model.encoder.pooled(inputs["input_ids"]), torch.layer_norm(own, [16]))
    assert space.encode(text).isfinite().all()


def test_the_encoder_half_of_t5_is_refused(corpus, tmp_path):
    save_encoder("bert", corpus, tmp_path)
    config = AutoConfig.for_model("t5", vocab_size=150, d_model=16, d_kv=8, d_ff=16, num_layers=1, num_heads=2)
    T5EncoderModel(config).save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="a text encoder"):
        load_encoder(str(tmp_path))


@pytest.mark.parametrize("has_segments", [False, True])
def test_xlnet_is_refused_if_it_needs_its_tokenizers_segments(corpus, tmp_path, has_segments):
    save_encoder("bert", corpus, tmp_path)
    config = AutoConfig.for_model("xlnet", vocab_size=150, d_model=16, n_layer=1, n_head=2, initializer_range=0.5)
    AutoModel.from_config(config).save_pretrained(tmp_path)
    if not has_segments:
        assert load_encoder(str(tmp_path))[1].model_max_length == 60  # where its config says -1
        return
    tokenizer = AutoTokenizer.from_pretrained(tmp_path)
    tokenizer.backend_tokenizer.post_processor = TemplateProcessing("$A </s> <s>:2", None, [("<s>", 1), ("</s>", 2)])
    tokenizer.save_pretrained(tmp_path)
    path = tmp_path / "tokenizer_config.json"
    names = ["input_ids", "token_type_ids", "attention_mask"]
    path.write_text(json.dumps(json.loads(path.read_text()) | {"model_input_names": names}))
    with pytest.raises(ValueError, match="other states"):
        load_encoder(str(tmp_path))
