"""A setting takes effect or is refused, and no secret or folder of the user's is passed on."""

import json

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoConfig, AutoModel

from hf_mlvae_artree import train_artree
from tests.pretrained_models import save_encoder

TINY = ["--set=embedding_size=8", "--set=hidden_size=8", "--max-steps=3", "--set=eval_steps=3"]
SECRET = "s3cr3t-of-any-shape"


@pytest.fixture
def train(run, jsonl, rows, tmp_path):
    def train(program, *options, fails=False):
        command = [program, "train", jsonl(rows[:40]), "-o", tmp_path / "model", "--overwrite", *TINY, *options]
        result = run(*command, fails=fails)
        return result.stderr if fails else load_file(tmp_path / "model" / "model.safetensors")

    return train


@pytest.mark.parametrize("encoder", ["vote-tree", "ar-tree"])
def test_settings_change_the_weights(train, encoder):
    name = "model.embed_tokens.weight"
    changes = ["seed=0", "optim=sgd", "optimizer=adadelta", "seed=1", "label_smoothing_factor=0.3", "embedding_rate=0"]
    changes += ["neftune_noise_alpha=5", "adam_beta2=0.5", "max_grad_norm=1e-9"]
    found = [train("artree", "--encoder", encoder, "--set=refit=false", "--set", change)[name] for change in changes]
    assert len({weights.numpy().tobytes() for weights in found}) == len(changes)


def test_a_pretrained_rate_of_zero_keeps_the_part_as_it_was(train, rows, tmp_path):
    folder = save_encoder("bert", [row["text"] for row in rows], tmp_path / "my home" / "bert")
    name = "encoder.layer.0.output.dense.weight"
    weights = train("mlvae", "--encoder-model", folder, "--set=pretrained_rate=0", "--set=topic_steps=0")
    assert torch.equal(weights[f"model.encoder.backbone.{name}"], AutoModel.from_pretrained(folder).get_parameter(name))
    assert not [path for path in (tmp_path / "model").rglob("*.*") if str(tmp_path).encode() in path.read_bytes()]
    assert "mlvae train data.jsonl -o model" in (tmp_path / "model" / "README.md").read_text()


@pytest.mark.parametrize(
    "options, message",
    [
        ("artree --epochs inf", "--epochs is inf, but must be a finite number"),
        ("artree --max-minutes nan", "--max-minutes is nan"),
        ("artree --set learning_rate=NaN", "must be a finite number"),
        ("artree --set per_device_train_batch_size=0", "must be above 0"),
        ("artree --set per_device_train_batch_size=2.5", "must be a whole number"),
        ("artree --set weight_decay=-1", "cannot be negative"),
        ("artree --set num_train_epochs=2", "max_steps sets the length"),
        ("artree --set optim=sgd --set optimizer=adam", "optim names the optimizer"),
        ("artree --set optim=sgd --set adam_beta1=0.5", "sgd does not read it"),
        ("artree --set optim=adamw_8bit", "cannot be used here"),
        ("artree --set metric_for_best_model=bleu", "must be one of loss, accuracy, f1"),
        ("artree --set resume_from_checkpoint=x", "--resume goes on"),
        ("artree --set pad_token_id=5", "the tokenizer settles it"),
        ("artree --set output_hidden_states=true", "training does not read it"),
        ("artree --set attention_hops=2", "ar-tree has no attention"),
        ("artree --encoder cnn --set tree_policy=gumbel", "cnn has no policy"),
        ("artree --encoder cnn --set encoder_type=bilstm", "leave one out"),
        ("artree --set variations=5", "there is no teacher"),
        ("artree --set ddp_timeout=5", "it is for several processes"),
        ("artree --set lr_scheduler_type=constant --set warmup_steps=2", "has no warm-up"),
        ("artree --private", "need --push-to-hub"),
        ("artree --set hub_private_repo=true", "need --push-to-hub"),
        ("artree --device tpu9", "not the name of a device"),
        ("mlvae --set pretrained_rate=0.5", "no pretrained weights are trained"),
        ("mlvae --variant ml-lm --set kl_weight=2", "ml-lm has no KL"),
        ("mlvae --set label_smoothing_factor=0.1", "has no smoothed form"),
    ],
)
def test_a_setting_that_cannot_take_effect_is_refused(train, tmp_path, options, message):
    assert message in train(*options.split(), fails=True).partition("Error: ")[2]
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize(
    "options, encoder, version",
    [
        ("", "vote-tree", 2),
        ("--balanced --set dropout=0.1", "vote-tree", 2),
        ("--policy gumbel", "ar-tree", 1),
        ("--set head_size=4", "ar-tree", 1),
        ("--preset paper-snli-100d", "ar-tree", 1),
        ("--pair-column label", "ar-tree", 1),
    ],
)
def test_the_default_encoder_is_one_that_the_options_suit(train, tmp_path, options, encoder, version):
    train("artree", *options.split())
    config = AutoConfig.from_pretrained(tmp_path / "model")
    assert (config.encoder_type, config.format_version) == (encoder, version)


@pytest.mark.parametrize(
    "options, fails",
    [
        (["--set", f"hub_token={SECRET}"], False),
        ([f"--set=hub-token={SECRET}1", "--set", "learning_rate=1e30"], True),  # which keeps its checkpoints
        (["--set", "hub_token", f"{SECRET}2"], True),
        (["--set", f"hub_token:{SECRET}3"], True),
        (["--set", f"hub_token={SECRET}4", "--set", f"run_name={SECRET}4"], True),
        (["--set", "optim=hf_" + "s3cr3t" * 6], True),
        (["--embeddings", f"https://me:{SECRET}5@localhost/vectors"], True),
    ],
)
def test_a_token_is_never_printed_or_saved(run, jsonl, rows, tmp_path, options, fails):
    command = ["artree", "train", jsonl(rows[:40]), "-o", tmp_path / "model", *TINY[:3], *options]
    assert "s3cr3t" not in run(*command, fails=fails).output
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"s3cr3t" in path.read_bytes()]


def test_python_trains_what_the_command_does(train, rows, tmp_path):
    import pandas

    frame = pandas.DataFrame(rows[:40]).rename(columns={"text": "Body"})
    sizes = {"embedding_size": 8, "hidden_size": 8, "eval_steps": 3}
    classifier = train_artree(frame, tmp_path / "python", text_column="body", max_steps=3, set=sizes)
    torch.testing.assert_close(load_file(tmp_path / "python" / "model.safetensors"), train("artree"))
    assert classifier.labels == list(json.loads((tmp_path / "model" / "config.json").read_text())["label2id"])
    with pytest.raises(TypeError, match="no option 'epoch'"):
        train_artree(frame, tmp_path / "other", epoch=3)
