import json
import shutil

import datasets
import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, pipeline

from hf_mlvae_artree import LatentSpace
from hf_mlvae_artree.generation.training.start import Parts, new_space
from hf_mlvae_artree.training.splits import Splits
from tests.pretrained_models import DECODERS, save_decoder, save_encoder


@pytest.fixture
def corpus(rows):
    return [row["text"] for row in rows]


@pytest.fixture(params=DECODERS)
def decoder(request, corpus, tmp_path):
    return save_decoder(request.param, corpus, tmp_path / "decoder")


@pytest.fixture
def untrained(corpus, decoder):
    data = datasets.Dataset.from_dict({"text": corpus})
    return new_space(Splits(data, data, len(data)), {"latent_size": 4, "plan_size": 8}, Parts(decoder=str(decoder)))


@pytest.fixture
def steered(untrained):
    for layer in (untrained.model.decoder.steer_input, untrained.model.decoder.steer_output):
        torch.nn.init.normal_(layer.weight)
    return untrained


def test_it_starts_as_the_language_model_and_marks_sentences(untrained, decoder):
    text, (marker,) = "It cost 3.5 pounds. Too much! Yes", untrained.model.config.sentence_end_token_ids
    ids = untrained.tokenizer(text)["input_ids"]
    assert (ids.count(marker), untrained.tokenizer.decode(ids, skip_special_tokens=True)) == (2, text)
    plain = AutoModelForCausalLM.from_pretrained(decoder)(torch.tensor([[2, *ids[1:4]]])).logits
    ours = untrained.model(torch.tensor([ids[:4]])).logits
    torch.testing.assert_close(ours[..., 260 : plain.shape[2]], plain[..., 260:])  # past the single bytes


def test_following_topics_adds_a_share_of_their_logits(untrained):
    model, codes = untrained.model, torch.randn(8, 4)
    table = model.get_output_embeddings().weight.detach()
    weight = table @ torch.randn(table.shape[1], 4) + 5  # a shift of all logits means nothing
    model.decoder.follow_topics(weight, torch.randn(len(table)).softmax(0), codes)
    steering = torch.nn.functional.pad(codes, (0, 8))
    added = model.decoder.steer_output(steering) @ table.T
    torch.testing.assert_close(added.log_softmax(1), (0.3 * codes @ weight.T).log_softmax(1), atol=0.01, rtol=0)
    size = model.get_input_embeddings().weight.std()
    torch.testing.assert_close(0.1 * model.decoder.steer_input(steering).std(), 0.15 * size)


def test_it_is_pulled_toward_the_topic_unless_the_bag_of_words_is_untrained(untrained):
    model, tokenizer, word = untrained.model, untrained.tokenizer, untrained.tokenizer.convert_tokens_to_ids("Q")
    with torch.no_grad():
        model.bag_of_words.output.weight[word] = 100.0
    assert untrained.decode(torch.ones(4), sentences=1)[0].startswith("Q")
    model.config.bow_weight = 0
    assert not LatentSpace(model, tokenizer).decode(torch.ones(4), sentences=1)[0].startswith("Q")


def test_a_frozen_encoder_keeps_its_weights(run, jsonl, rows, corpus, tmp_path):
    encoder, decoder = save_encoder("bert", corpus, tmp_path / "e"), save_decoder("gpt2", corpus, tmp_path / "d")
    options = ["--encoder-model", encoder, "--decoder-model", decoder, "--set=freeze_encoder=true", "--max-steps", 3]
    run("mlvae", "train", jsonl(rows[:80]), "-o", tmp_path / "model", *options, "--set=eval_steps=3")
    after = load_file(tmp_path / "model/model.safetensors")
    for name, values in load_file(encoder / "model.safetensors").items():
        assert torch.equal(after[f"model.encoder.backbone.{name}"], values), name
    from_code, from_plan = after["decoder.steer_input.weight"].split([32, 256], dim=1)
    assert from_code.std() > 2 * from_plan.std()  # three steps cannot do that: it was pointed at the topics


def test_a_pretrained_decoder_trains_without_dropout(untrained):
    language_model, ids = untrained.model.train().decoder.language_model, torch.arange(4, 20)[None]
    assert torch.equal(language_model(ids).logits, language_model(ids).logits)


@pytest.mark.parametrize("side", ["left", "right"])
def test_cached_steps_equal_the_full_pass(steered, texts, side):
    ids = steered.tokenizer(texts, padding=True, padding_side=side, return_tensors="pt")["input_ids"]
    latent = torch.randn(len(ids), 4)
    outputs = [steered.model(ids[:, :3], latent=latent, use_cache=True)]
    for tokens in ids[:, 3:].split(1, dim=1):
        steered.model(tokens.flip(0), state=outputs[-1].state)  # must leave that state as it was
        outputs.append(steered.model(tokens, state=outputs[-1].state))
    full = steered.model(ids, latent=latent).logits
    torch.testing.assert_close(torch.cat([output.logits for output in outputs], dim=1), full, atol=1e-4, rtol=1e-4)
    assert outputs[-1].state.cache.get_seq_length() == ids.shape[1]
    assert not torch.allclose(full, steered.model(ids, latent=-latent).logits)


def test_a_beams_score_is_that_of_the_full_pass(steered):
    latent, options = torch.randn(2, 4), {"length_penalty": 0.0, "return_dict_in_generate": True, "output_scores": True}
    output = steered.model.generate(latent=latent, do_sample=False, num_beams=3, max_new_tokens=6, **options)
    labels = output.sequences.masked_fill(output.sequences == steered.tokenizer.pad_token_id, -100)
    expected = -steered.model(output.sequences, labels=labels, latent=latent).reconstruction
    torch.testing.assert_close(output.sequences_scores, expected, atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize("lora", [[], ["--lora", 2]])
def test_the_folder_works_alone(run, jsonl, rows, corpus, decoder, tmp_path, lora):
    encoder, model, data = save_encoder("bert", corpus, tmp_path / "encoder"), tmp_path / "model", jsonl(rows[:80])
    parts = ["--encoder-model", encoder, "--decoder-model", decoder]
    run("mlvae", "train", data, "-o", model, *parts, *lora, "--max-steps", 3, "--set=eval_steps=3")
    before, after = load_file(decoder / "model.safetensors"), load_file(model / "model.safetensors")
    changed = {
        name for name, values in before.items()
        if not torch.equal(after[f"decoder.language_model.{name}"][: len(values)], values)
    }  # fmt: skip
    assert any("mlp" in name for name in changed)
    assert any("norm" in name or "ln_" in name for name in changed) != bool(lora)
    for folder in (encoder, decoder):
        shutil.rmtree(folder)
    space = LatentSpace.from_pretrained(model)
    assert len(space.interpolate("Late.", "Early.", steps=2, sentences=1)) == 2
    assert pipeline("text-generation", model=str(model))("Once", max_new_tokens=3)[0]["generated_text"].startswith(
        "Once"
    )
    assert json.loads(run("mlvae", "evaluate", data, "-m", model, "--json", "--samples=1", "-n0").stdout)["kl"] > 0
    run("mlvae", "train", data, "-o", tmp_path / "again", "-m", model, "--max-steps", 1)
    assert (tmp_path / "again/encoder_tokenizer/tokenizer.json").exists()
    with pytest.raises(ValueError, match="encoder_input_ids"):
        space.model(**space.tokenizer("Late.", return_tensors="pt"))
