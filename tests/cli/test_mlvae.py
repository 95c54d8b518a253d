import json

import pytest

from hf_mlvae_artree.configuration.variants import VARIANTS

SMALL = [f"--set={name}_size=16" for name in ("embedding", "hidden", "plan", "encoder", "latent")]


def test_train_then_evaluate_with_the_latent_in_use(run, jsonl, rows, tmp_path):
    data, model = jsonl(rows), tmp_path / "model"
    trained = run(
        "mlvae", "train", data, "-o", model, "--epochs", 6, *SMALL, "--set=learning_rate=0.02", "--set=bf16=false"
    )
    assert "kl" in trained.stderr
    figures = json.loads(run("mlvae", "evaluate", data, "-m", model, "--json", "--samples", 2, "-n", 0).stdout)
    assert figures["kl"] > 3
    assert figures["mutual_information"] > 1
    assert figures["reconstruction_with_shuffled_codes"] > figures["reconstruction"] + 3


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_variant_trains_writes_and_is_scored(run, jsonl, rows, tmp_path, variant):
    data, model = jsonl(rows[:30]), tmp_path / "model"
    run("mlvae", "train", data, "-o", model, "--variant", variant, "--max-steps", 2, "--streaming", *SMALL)
    assert len(run("mlvae", "generate", "-m", model, "-n", 2, "--sentences", 1).stdout.splitlines()) == 2
    figures = json.loads(run("mlvae", "evaluate", data, "-m", model, "--json", "--samples", 1, "-n", 0).stdout)
    assert ("word_perplexity" in figures, "kl" in figures) == (variant not in ("aae", "arae"), "vae" in variant)


def test_a_conditional_model_needs_its_condition(run, jsonl, rows, tmp_path):
    data, model, column = jsonl(rows[:30]), tmp_path / "model", ["--condition-column", "label"]
    run("mlvae", "train", data, "-o", model, "--max-steps", 2, *column, *SMALL)
    assert run("mlvae", "generate", "-m", model, "--condition", "praise", "--prompt", "Once").stdout.startswith("Once")
    assert "word_perplexity" in run("mlvae", "evaluate", data, "-m", model, "--samples", 1, "-n", 2, *column).stdout
    assert "--condition-column" in run("mlvae", "evaluate", data, "-m", model, fails=True).stderr
    assert "condition" in run("mlvae", "generate", "-m", model, fails=True).stderr


def test_collapse_is_reported_while_training(run, jsonl, rows, tmp_path):
    options = ["--preset", "paper", "--set", "kl_weight=100", "--set", "learning_rate=0.03", "--max-steps", 120, *SMALL]
    messages = run("mlvae", "train", jsonl(rows), "-o", tmp_path / "model", *options).stderr
    assert "bow_weight" in messages.partition("step 120 of")[0]


def test_fine_tuning_starts_from_the_model(run, jsonl, tmp_path):
    data = jsonl({"text": f"We study {count} black holes."} for count in range(20))
    trained = run("mlvae", "train", data, "-m", "abstracts", "-o", tmp_path / "model", "--max-steps", 1).stdout
    assert float(dict(map(str.split, trained.splitlines()))["bound"]) < 70  # a new model needs 9 nats a token


@pytest.mark.parametrize("prompt", [[], ["--prompt", "We study"]])
def test_generate_is_repeatable_with_one_paragraph_a_line(run, prompt):
    first, again, other = (run("mlvae", "generate", "-n", 2, "--seed", seed, *prompt).stdout for seed in (1, 1, 2))
    assert first == again != other
    assert [line.startswith("We study " if prompt else "") for line in first.splitlines()] == [True, True]


def test_interpolate_prints_each_step(run):
    assert len(run("mlvae", "interpolate", "Galaxies.", "Language.", "--steps", 3).stdout.splitlines()) == 3
