import gc
import importlib
import json
import os
import pkgutil

os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["OMP_NUM_THREADS"] = "1"

import datasets
import hypothesis
import pytest
import torch
from click.testing import CliRunner

import hf_mlvae_artree
from examples.sample_data import LABELS, feedback
from hf_mlvae_artree import (
    ARTreeConfig,
    ARTreeForSequenceClassification,
    MLVAEConfig,
    MLVAEForCausalLM,
    train_tokenizer,
)
from hf_mlvae_artree.cli.artree import artree
from hf_mlvae_artree.cli.mlvae import mlvae
from hf_mlvae_artree.configuration.votes import PAIR_BASE
from hf_mlvae_artree.modeling.votetree.encoder import ZeroTable
from hf_mlvae_artree.text.word_pieces import classifier_tokenizer_for

# Hypothesis draws constants from the modules that are loaded, so its examples would depend on the order of the tests.
for module in pkgutil.walk_packages(hf_mlvae_artree.__path__, "hf_mlvae_artree."):
    importlib.import_module(module.name)

hypothesis.settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
hypothesis.settings.load_profile("quick")


@torch.no_grad()
def with_random_votes(model):
    """A new vote-tree's rows are zeros and its factors are 1, which would test little."""
    encoder, size = model.model.encoder, model.config.vocab_size
    encoder.votes.pair_keys = (torch.randint(size, (2, 20_000)) * torch.tensor([[PAIR_BASE], [1]])).sum(0).unique()
    model.config.num_pairs = len(encoder.votes.pair_keys)
    encoder.votes.pair_rows = ZeroTable(model.config.num_pairs, model.config.num_labels)
    for values in [*encoder.votes.parameters(), *(encoder.scaler.taps.parameters() if encoder.scaler else ())]:
        values.normal_(std=0.3)
    if encoder.scaler and encoder.scaler.grammar is not None:
        encoder.scaler.grammar.normal_(std=0.3)
    return model


@pytest.fixture(scope="module", autouse=True)
def quick_collections():
    """`Trainer` collects garbage on each run, and would walk through all that torch and transformers have imported."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """What teachers and backbones have read is kept there."""
    datasets.config.HF_DATASETS_CACHE = tmp_path_factory.mktemp("cache")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def rows():
    return [{"text": row["text"], "label": LABELS[row["label"]]} for row in feedback()["train"]]


@pytest.fixture(scope="session")
def tokenizer(rows):
    return train_tokenizer([row["text"] for row in rows], vocab_size=330)


@pytest.fixture(scope="session")
def word_pieces(rows):
    """The tokenizer of new classifiers."""
    return classifier_tokenizer_for((row["text"] for row in rows), 200)


@pytest.fixture(scope="session")
def texts():
    return ["The driver lost my parcel. Once again! Nobody rang.", "", "Splendid", "Yesterday, the depot was kind."]


@pytest.fixture(scope="session")
def make_artree(tokenizer):
    def make(whole_words=True, tokenizer=tokenizer, random_votes=True, **settings):
        values = {"embedding_size": 6, "hidden_size": 8, "scorer_size": 16, "head_size": 16, "dropout": 0} | settings
        config = ARTreeConfig.from_tokenizer(tokenizer, **values) if whole_words else ARTreeConfig(**values)
        model = ARTreeForSequenceClassification(config).eval()
        return with_random_votes(model) if random_votes and config.encoder_type == "vote-tree" else model

    return make


@pytest.fixture(scope="session")
def make_mlvae(tokenizer):
    def make(**settings):
        sizes = {"embedding_size": 8, "hidden_size": 12, "plan_size": 6, "encoder_size": 10, "latent_size": 4}
        return MLVAEForCausalLM(MLVAEConfig(**{"vocab_size": len(tokenizer)} | sizes | settings)).eval()

    return make


@pytest.fixture(scope="session")
def run():
    """Run a command in this process. It must succeed, or with `fails` stop with one message."""

    def invoke(program, *arguments, fails=False):
        command = {"artree": artree, "mlvae": mlvae}[program]
        result = CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)
        assert (result.exit_code != 0) == fails, result.output
        return result

    return invoke


@pytest.fixture
def jsonl(tmp_path):
    def write(rows, name="data.jsonl"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        return path

    return write


@pytest.fixture(scope="session")
def labelled_writer(run, rows, tmp_path_factory):
    """The folder of a tiny ml-VAE that has learned the sample texts by label."""
    folder = tmp_path_factory.mktemp("writer")
    (folder / "data.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    sizes = [f"--set={name}_size=32" for name in ("embedding", "hidden", "plan", "encoder")]
    settings = [*sizes, "--set=latent_size=8", "--set=learning_rate=0.02", "--set=bf16=false", "--set=dropout=0"]
    run("mlvae", "train", folder / "data.jsonl", "-o", folder / "model", "--by-label", "--epochs", 6, *settings)
    return folder / "model"
