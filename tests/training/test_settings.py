"""A setting takes effect or is refused, and no secret or folder of the user's is passed on."""

import inspect
import json
from dataclasses import fields

import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoConfig, AutoModel

from hf_mlvae_artree import train_artree
from hf_mlvae_artree.classification.options import ARTreeOptions
from hf_mlvae_artree.cli.training import train_artree as command
from hf_mlvae_artree.data.source import Source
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


def test_settings_change_the_weights(train):
    name = "model.embed_tokens.weight"
    changes = ["dropout=0.2", "optim=sgd", "optimizer=adadelta", "label_smoothing=0.3", "embedding_rate=0"]
    changes += ["neftune_noise_alpha=5", "adam_beta2=0.5", "max_grad_norm=1e-9"]
    found = [train("artree", "--encoder=ar-tree", "--set", change)[name] for change in changes]
    found.append(train("artree", "--encoder=ar-tree", "--seed=1")[name])
    assert len({weights.numpy().tobytes() for weights in found}) == len(found)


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
        ("artree --set num_train_epochs=2", "each set the length"),
        ("artree --set hiden_size=8", "Did you mean 'hidden_size'"),
        ("artree --set dropout=high", "dropout"),
        ("artree --set learning_rate=fast", "learning_rate"),
        ("artree --set lr_scheduler_type=wavy", "wavy"),
        ("artree --set seed=1", "give --seed"),
        ("artree --encoding klingon", "no encoding"),
        ("artree --set resume_from_checkpoint=x", "--resume goes on"),
        ("artree --set pad_token_id=5", "the tokenizer settles it"),
        ("artree --set output_hidden_states=true", "training does not read it"),
        ("artree --set attention_hops=2", "choose --encoder self-attentive"),
        ("artree --set head_size=4", "vote-tree has no head_size: leave that out, or choose --encoder ar-tree"),
        ("artree --pair-column label", "add --encoder ar-tree"),
        ("artree --freeze-backbone", "has no freeze_backbone"),
        ("artree --encoder cnn --set tree_policy=gumbel", "cnn has no tree_policy"),
        ("artree --encoder cnn --set encoder_type=bilstm", "leave one out"),
        ("artree --public", "needs --push-to-hub"),
        ("artree --set hub_model_id=me/model", "--push-to-hub REPO uploads"),
        ("artree --device tpu9", "not the name of a device"),
        ("mlvae --variant ml-lm --sentence-encoder cnn", "this has none"),
        ("mlvae --set latent_size=0", "must be at least 1"),
        ("mlvae --set label_smoothing_factor=0.1", "compute their own loss"),
    ],
)
def test_a_wrong_setting_is_refused_before_the_data_is_read(train, tmp_path, monkeypatch, options, message):
    monkeypatch.delattr(Source, "rows")
    assert message in train(*options.split(), fails=True).partition("Error: ")[2]
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize(
    "options, line",
    [
        ("--balanced --set dropout=0.1", "vote-tree"),
        ("--preset paper-snli-100d", "ar-tree, for --preset"),
        ("--set encoder_type=cnn --set head_size=4", "cnn"),
    ],
)
def test_the_summary_names_the_encoder(run, jsonl, rows, tmp_path, options, line):
    result = run("artree", "train", jsonl(rows[:40]), "-o", tmp_path / "model", *TINY, *options.split())
    assert f"Encoder: {line}\n" in result.stderr
    assert AutoConfig.from_pretrained(tmp_path / "model").encoder_type == line.partition(",")[0]


@pytest.mark.parametrize(
    "options",
    [
        ["--set", f"hub_token={SECRET}"],
        [f"--set=hub-token={SECRET}1"],
        ["--set", "hub_token", f"{SECRET}2"],
        ["--set", f"hub_token:{SECRET}3"],
        ["--set", f"hub_token={SECRET}4", "--set", f"run_name={SECRET}4"],
        ["--set", "optim=hf_" + "s3cr3t" * 6],
        ["--embeddings", f"https://me:{SECRET}5@localhost/vectors"],
    ],
)
def test_a_token_is_never_printed_or_saved(run, jsonl, rows, tmp_path, options):
    command = ["artree", "train", jsonl(rows[:40]), "-o", tmp_path / "model", *TINY[:3], *options]
    assert "s3cr3t" not in run(*command, fails=True).output
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"s3cr3t" in path.read_bytes()]


def test_python_trains_what_the_command_does(train, rows, tmp_path):
    import pandas

    frame = pandas.DataFrame(rows[:40]).rename(columns={"text": "Body"})
    sizes = {"embedding_size": 8, "hidden_size": 8, "eval_steps": 3}
    classifier = train_artree(frame, tmp_path / "python", text_column="body", max_steps=3, set=sizes)
    torch.testing.assert_close(load_file(tmp_path / "python" / "model.safetensors"), train("artree"))
    assert classifier.labels == list(json.loads((tmp_path / "model" / "config.json").read_text())["label2id"])
    with pytest.raises(TypeError, match="'epoch'"):
        train_artree(frame, tmp_path / "other", epoch=3)
    with pytest.raises(ValueError, match="HF_TOKEN") as refusal:
        train_artree(frame, tmp_path / "other", set={"hub_token": SECRET})
    assert SECRET not in str(refusal.value)


def test_the_flags_the_signature_and_the_record_have_the_same_options(train, tmp_path):
    train("artree", "--encoder=cnn", "--seed=5", "--set", f"run_name={tmp_path / 'mine'}", "--set=eval_strategy=no")
    names = {"data", "output", *(item.name for item in fields(ARTreeOptions))}
    assert {option.name for option in command.params} == inspect.signature(train_artree).parameters.keys() == names
    text = (tmp_path / "model" / "training_run.json").read_text()
    record = json.loads(text)
    assert record["options"].keys() == names - {"data", "output", "resume", "overwrite"}
    assert (record["data"], record["options"]["seed"], record["rows"]) == ("data.jsonl", 5, 36)
    assert record["settings"].items() > {"max_steps": 3, "learning_rate": 3e-3, "run_name": "mine"}.items()
    assert str(tmp_path) not in text
