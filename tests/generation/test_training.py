"""The parts of `mlvae train` that are not the model's: the paper's preset, the schedules and the topic start."""

import json
import math

import datasets
import pytest
import torch
from safetensors.torch import load_file
from transformers import TrainingArguments

from hf_mlvae_artree import LatentSpace, train_mlvae
from hf_mlvae_artree.generation.training import topic_start
from hf_mlvae_artree.generation.training.trainer import annealed
from hf_mlvae_artree.training.splits import Splits

SMALL = {f"{name}_size": 8 for name in ("embedding", "hidden", "plan", "encoder", "latent")} | {"bf16": False}


@pytest.mark.parametrize(
    "variant, setting",
    [
        ("flat-lm", "kl_weight=0.5"),
        ("ml-lm", "bow_weight=1"),
        ("aae", "free_bits=2"),
        ("ml-vae-d", "adversarial_weight=2"),
        ("ml-vae-d", "outline_size=8"),
        ("flat-vae", "carry_state=true"),
        ("ml-vae-d", "freeze_encoder=true"),
    ],
)
def test_a_setting_of_a_part_that_the_model_lacks_is_refused(run, jsonl, rows, tmp_path, variant, setting):
    options = ["--variant", variant, "--set", setting]
    message = run("mlvae", "train", jsonl(rows[:9]), "-o", tmp_path / "model", *options, fails=True).stderr
    assert f"{setting.partition('=')[0]} cannot be set: this {variant} has no" in message


def test_the_papers_preset_learns_nothing_from_labels_and_writes_greedily(jsonl, rows, tmp_path):
    for name, data in (("labelled", rows[:40]), ("plain", [{"text": row["text"]} for row in rows[:40]])):
        space = train_mlvae(jsonl(data), tmp_path / name, preset="paper", max_steps=3, set=SMALL)
    torch.testing.assert_close(*(load_file(tmp_path / name / "model.safetensors") for name in ("labelled", "plain")))
    written = json.loads((tmp_path / "plain" / "generation_config.json").read_text())
    assert not any(map(written.get, ("do_sample", "well_formed", "repeat_ban", "paragraph_ban", "known_words")))
    assert space.temperature == 0


def test_encoder_steps_leave_the_decoder_alone(jsonl, rows, tmp_path):
    settings = SMALL | {"encoder_steps": 9, "max_steps": 8, "eval_strategy": "no"}
    seen, plain = [], torch.optim.AdamW.step

    def step(optimizer, *args):
        seen.append(sum(values.grad is not None for group in optimizer.param_groups for values in group["params"]))
        return plain(optimizer, *args)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.optim.AdamW, "step", step)
        model = train_mlvae(jsonl(rows[:40]), tmp_path / "model", preset="paper", set=settings).model
    encoder = len([*model.model.encoder.parameters(), *model.model.latent.posteriors.parameters()])
    whole = len(list(model.parameters()))
    assert seen == [whole, encoder, encoder, *[whole] * 5]


def test_the_kl_rises_in_each_cycle_and_ends_whole():
    assert [annealed(step / 8, 0.5, 2) for step in range(9)] == [0, 0.5, 1, 1, 0, 0.5, 1, 1, 1]
    assert annealed(0, 0, 1) == 1


def test_the_cnn_takes_over_the_topic_models_codes(make_mlvae, tokenizer, tmp_path, monkeypatch):
    monkeypatch.setattr(topic_start, "_CNN_STEPS", 0)  # which leaves it one step to learn anything by itself
    topics = torch.arange(64) % 4
    texts = 10 + 20 * topics[:, None] + torch.randint(20, (64, 30))
    model, data = make_mlvae(encoder_size=32), datasets.Dataset.from_dict({"input_ids": texts.tolist()})
    arguments = TrainingArguments(tmp_path, use_cpu=True)
    topic_start.start_from_topics(
        LatentSpace(model, tokenizer), Splits(data, data, 64), arguments, 80, math.inf, None, 0
    )
    nearest = torch.cdist(*[model.model(texts).pooler_output] * 2).fill_diagonal_(math.inf).argmin(1)
    assert (topics[nearest] == topics).float().mean() > 0.95
