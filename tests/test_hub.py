"""The real client reads its address when it is imported, so each user here is a process of their own."""

import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from huggingface_hub import ModelCard

from tests.hub_server import TOKEN, Hub

SAVED_MODELS = Path(__file__).parent / "saved_models"

AUTHOR = """
import os, sys
import pytest, transformers
from click.testing import CliRunner
from transformers import AutoModelForSequenceClassification, AutoTokenizer, Trainer, TrainingArguments
from hf_mlvae_artree import Classifier, LatentSpace
from hf_mlvae_artree.cli.artree import artree
from hf_mlvae_artree.cli.mlvae import mlvae

def train(program, name, repo, *more):
    options = ["--max-steps=1", "--set=hidden_size=8", "--set=embedding_size=8", "--push-to-hub", repo, *more]
    return CliRunner().invoke(program, ["train", sys.argv[1], "-o", name, *options], catch_exceptions=False)

for program in (artree, mlvae):
    result = train(program, program.name, f"user/{program.name}")
    assert result.exit_code == 0, result.output
model, tokenizer = AutoModelForSequenceClassification.from_pretrained("artree"), AutoTokenizer.from_pretrained("artree")
model.push_to_hub("user/by-model")
tokenizer.push_to_hub("user/by-model")
Trainer(model, TrainingArguments("t", hub_model_id="user/by-trainer"), processing_class=tokenizer).push_to_hub()

result = train(artree, "kept", "user/full")
assert result.exit_code == 1 and "The model is safe in kept" in result.stderr, result.output
AutoModelForSequenceClassification.from_pretrained("kept")
assert "Training" not in train(artree, "bad-name", "no spaces/in/names").output
result = train(artree, "not-public", "user/artree", "--public")
assert "user/artree exists and is private" in result.stderr and "Training" not in result.stderr, result.output
assert train(artree, "flag", "user/flag", "--public").exit_code == 0
assert train(artree, "flag", "user/flag", "--overwrite", "--seed=7").exit_code == 0

os.mkdir("shared")
for name in ("README.md", "my_config.json"):
    open(f"shared/{name}", "w").write("my own")
result = train(artree, "shared", "user/used", "--overwrite")
assert result.exit_code == 0 and "user/used, which is public" in result.stderr, result.output

with pytest.raises(ValueError, match="user/open exists and is public"):
    Classifier.from_pretrained("artree").push_to_hub("user/open", private=True)
Classifier.from_pretrained("artree").push_to_hub("user/published", private=False)

conversions = []
transformers.modeling_utils.auto_conversion = lambda name, **_: conversions.append(name) or (None, "main", False)
for flag in ("--backbone", "--embeddings", "--teacher", "--encoder-model", "--decoder-model"):
    program = mlvae if flag.endswith("-model") else artree
    result = CliRunner().invoke(program, ["train", sys.argv[1], "-o", "refused", flag, "user/pickled"])
    assert result.exit_code == 1 and "safetensors" in result.stderr, (flag, result.output)
for opener in (AutoModelForSequenceClassification, Classifier):
    with pytest.raises((OSError, ValueError), match="safetensors"):
        opener.from_pretrained("user/pickled-artree")
with pytest.raises(OSError, match="safetensors"):
    LatentSpace.from_pretrained("abstracts", writer="user/pickled")
assert not conversions, conversions

os.environ["HF_TOKEN"] = "may-only-read"
result = train(artree, "reader", "user/artree")
assert "403" in result.stderr and "may-only" not in result.output and "Training" not in result.output, result.output
os.environ["HF_TOKEN"] = "hf_wrong"
result = train(artree, "bad-token", "user/other")
assert result.exit_code == 1 and "401" in result.stderr and not os.path.exists("bad-token"), result.output
"""

READER = """
import sys
from transformers import AutoModel, pipeline

sys.modules["hf_mlvae_artree"] = None  # as if it were not installed
try:
    AutoModel.from_pretrained("user/artree", trust_remote_code=True)
except ImportError as error:
    print(error)
del sys.modules["hf_mlvae_artree"]

names = ("artree", "by-model", "by-trainer")
results = [pipeline("text-classification", model=f"user/{name}", trust_remote_code=True)("Late.") for name in names]
assert results[0] == results[1] == results[2], results
writer = pipeline("text-generation", model="user/mlvae", trust_remote_code=True)
print(writer("Once", max_new_tokens=3)[0]["generated_text"])
writer.save_pretrained("copy")
pipeline("tree-explanation", model="user/artree").save_pretrained("other-copy")
from hf_mlvae_artree import Classifier
assert Classifier.from_pretrained("user/artree").predict("Late.") == [results[0][0]["label"]]
print(pipeline("tree-explanation", model="other-copy")("Too late.")["words"])
"""


@pytest.fixture
def hub():
    with Hub() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_models_are_pushed_and_opened_by_someone_else(hub, jsonl, rows, tmp_path):
    def python(script, *arguments):
        env = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        env |= {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path / "home"), "HF_TOKEN": TOKEN, "NO_PROXY": "127.0.0.1"}
        env |= {"HF_HUB_DISABLE_XET": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
        command = [sys.executable, "-c", script, *arguments]
        result = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=240)
        assert result.returncode == 0, result.stderr
        return result.stdout

    theirs = dict.fromkeys(["README.md", "notes.txt", "v1/model.safetensors"], b"Written on the Hub.")
    stale = ["adapter_config.json", "adapter_model.safetensors", "model.safetensors.index.json"]
    stale += ["model-00001-of-00002.safetensors", "encoder_tokenizer/tokenizer.json", "generation_config.json"]
    hub.repos["user/used"], hub.private["user/used"] = theirs | dict.fromkeys(stale, b"old"), False
    saved = {path.name: path.read_bytes() for path in (SAVED_MODELS / "format-1" / "artree").glob("*.json")}
    hub.repos["user/pickled-artree"] = saved | {"pytorch_model.bin": b"never opened"}
    hub.repos["user/pickled"] = hub.repos["user/pickled-artree"] | {"config.json": b'{"model_type": "gpt2"}'}
    hub.repos["user/open"] = {}
    hub.private |= dict.fromkeys(["user/pickled-artree", "user/pickled", "user/open"], False)
    python(AUTHOR, jsonl(rows[:30]))
    assert hub.repos["user/open"] == {} and not hub.private["user/published"]
    card = ModelCard(hub.repos["user/artree"]["README.md"].decode())
    assert (card.data.pipeline_tag, card.data.library_name) == ("text-classification", "transformers")
    assert not [name for name in hub.repos["user/mlvae"] if "checkpoint" in name]
    assert [hub.private[f"user/{name}"] for name in ("artree", "mlvae", "flag", "used")] == [True, True, False, False]
    assert b"--seed 7" in hub.repos["user/flag"]["README.md"]
    used = hub.repos["user/used"]
    assert used.keys() == hub.repos["user/artree"].keys() | {"MODEL_CARD.md", *theirs}
    assert used.items() > theirs.items()
    assert not [name for name, data in used.items() if TOKEN.encode() in data or b"my own" in data]
    missing, written, words = python(READER).split("\n", 2)
    assert "needs the package hf-mlvae-artree" in missing
    assert written.startswith("Once")
    assert "['Too', 'late', '.']" in words
