"""Every fast path against its plain twin, and both trainings, on the device that TEST_DEVICE names.

`make test-gpu` sets it. Without it they run on the CPU. They use float32, since MPS has no float64.
"""

import copy
import json
import os
from dataclasses import replace

import pytest
import torch

from benchmarks.plain.artree import RecursiveARTree
from benchmarks.plain.mlvae import PaddedMLVAE
from hf_mlvae_artree import Classifier, LatentSpace, starter, train_artree
from hf_mlvae_artree.classification.training import vote_trees
from hf_mlvae_artree.configuration.names import ENCODERS, POLICIES
from hf_mlvae_artree.configuration.variants import VARIANTS
from hf_mlvae_artree.modeling.devices import chosen_device
from hf_mlvae_artree.modeling.mlvae.sampling import draw
from tests.pretrained_models import save_encoder

DEVICE = chosen_device(os.environ.get("TEST_DEVICE", "cpu"))
ROWS = [[5, 9, 4, 7, 8, 6, 12], [10], [6, 11, 4, 15], [8, 13, 14, 9, 5]]
PARAGRAPHS = [[1, 5, 6, 3, 7, 8, 4, 3, 2], [1, 2], [1, 8, 3, 4, 3, 6, 6, 7, 5, 2]]


def pad(rows):
    return torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, rows)), batch_first=True).to(DEVICE)


def assert_close(found, expected):
    torch.testing.assert_close(found, expected, atol=2e-4, rtol=2e-3, check_device=False)


def assert_has_row(batch, place, alone):
    """The outputs for a padded batch hold those for one of its texts alone."""
    for name in alone.keys() - {"loss"}:
        assert_close(batch[name][place][tuple(map(slice, alone[name].shape[1:]))], alone[name][0])


def with_gradients(model, loss_of):
    torch.manual_seed(1)
    loss = loss_of()
    return loss, *torch.autograd.grad(loss, model.parameters(), materialize_grads=True)


@pytest.fixture(autouse=True)
def full_precision(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)  # which the padded twin would use


def test_batched_trees_equal_the_recursion(make_artree):
    model = make_artree(whole_words=False, vocab_size=16, tree_policy="reinforce-macro").to(DEVICE).train()
    labels = torch.tensor([0, 1, 1, 0], device=DEVICE)
    found = with_gradients(model, lambda: model(pad(ROWS), labels=labels).loss)
    assert_close(found, with_gradients(model, lambda: RecursiveARTree(model).reinforce_loss(ROWS, labels)))


def test_the_packed_mlvae_equals_the_padded_one(make_mlvae):
    model, ids = make_mlvae(vocab_size=9, prefix_rate=0, free_bits=0.1).to(DEVICE).train(), pad(PARAGRAPHS)
    found = with_gradients(model, lambda: model(ids, labels=ids.masked_fill(ids == 0, -100)).loss)
    assert_close(found, with_gradients(model, lambda: PaddedMLVAE(model).loss(PARAGRAPHS)))


@pytest.mark.parametrize(
    "setup", [{"encoder_type": name} for name in ENCODERS] + [{"tree_policy": name} for name in POLICIES], ids=str
)
def test_each_classifier_gives_what_it_does_on_the_cpu(make_artree, tokenizer, texts, setup):
    """There it reads one unpadded text at a time, so the two differ in more than their device."""
    on_cpu, ids = make_artree(**setup), tokenizer(texts, padding=True, return_tensors="pt")["input_ids"]
    model, labels = copy.deepcopy(on_cpu).to(DEVICE), torch.tensor([0, 1, 1, 0])
    alone = [(row[row != 0][None], label[None]) for row, label in zip(ids, labels, strict=True)]
    expected = with_gradients(on_cpu, lambda: sum(on_cpu(row, labels=label).loss for row, label in alone) / len(alone))
    assert_close(with_gradients(model, lambda: model(ids.to(DEVICE), labels=labels.to(DEVICE)).loss), expected)
    with torch.no_grad():
        together = model(ids.to(DEVICE), output_tree=True)
        for place, (row, _) in enumerate(alone):
            assert_has_row(together, place, on_cpu(row, output_tree=True))
    trained = with_gradients(model.train(), lambda: model(ids.to(DEVICE), labels=labels.to(DEVICE)).loss)
    assert all(values.isfinite().all() for values in trained)


@pytest.mark.parametrize("variant", VARIANTS)
def test_each_variant_gives_what_it_does_on_the_cpu_also_token_by_token(make_mlvae, variant):
    on_cpu, ids = make_mlvae(vocab_size=9, vae_type=variant), pad(PARAGRAPHS)
    model, labels = copy.deepcopy(on_cpu).to(DEVICE), ids.masked_fill(ids == 0, -100)
    output = model(ids, labels=labels)
    for place, row in enumerate(torch.tensor([row]) for row in PARAGRAPHS):
        assert_has_row(output, place, on_cpu(row, labels=row))
    whole = output if model.outliner is None else model(ids, latent=output.latent)  # given a code, it plans its rows
    assert_close(model(ids, latent=output.latent, use_cache=True).logits, whole.logits)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_is_close_to_full(make_artree, make_mlvae, dtype):
    ids = pad(PARAGRAPHS)
    classifier = make_artree(whole_words=False, vocab_size=9, hidden_size=256)
    for model, labels in ((classifier, ids[:, 1] % 2), (make_mlvae(hidden_size=256), ids.masked_fill(ids == 0, -100))):
        results = []
        for enabled in (False, True):
            torch.manual_seed(1)
            with torch.autocast(DEVICE.type, dtype, enabled=enabled):
                loss = model.to(DEVICE).train()(ids, labels=labels).loss
            results.append(torch.cat([part.flatten() for part in torch.autograd.grad(loss, model.parameters())]))
        assert torch.cosine_similarity(*results, dim=0) > 0.95


def test_draws_follow_the_softmax():
    scores = torch.tensor([-torch.inf, 1.0, 0.0, 2.0], device=DEVICE)
    shares = draw(scores.expand(50_000, -1)).bincount(minlength=4) / 50_000
    torch.testing.assert_close(shares, scores.softmax(0), atol=0.01, rtol=0)


def test_the_three_ways_to_write_agree(texts):
    space = LatentSpace.from_pretrained(starter("abstracts"), DEVICE, temperature=0, repeat_ban=3, paragraph_ban=4)
    codes = space.encode(texts)
    settings = {"latent": codes, "do_sample": False, "sentences": 2}  # the other rules are saved with the starter
    quick = space.model.generate(**settings)
    assert torch.equal(quick, space.model.generate(**settings, return_dict_in_generate=True).sequences)
    written = [text.strip() for text in space.tokenizer.batch_decode(quick, skip_special_tokens=True)]
    assert written == space.decode(codes, sentences=2)


def test_a_classifier_trains(run, jsonl, rows, tmp_path):
    data, model, device = jsonl(rows), tmp_path / "model", f"--device={DEVICE}"
    sizes = ["--set=embedding_size=16", "--set=hidden_size=16", "--set=learning_rate=0.02"]
    run("artree", "train", data, "-o", model, "--encoder=ar-tree", "--epochs=2", *sizes, device)
    assert json.loads(run("artree", "evaluate", data, "-m", model, "--json", device).stdout)["accuracy"] > 0.9


def test_steps_teach_a_vote_tree_what_it_was_not_solved_for(jsonl, rows, tmp_path, monkeypatch):
    """The solver runs first, and would leave the steps nothing to show. So here it learns the opposite labels."""
    solver_rows = vote_trees.solver_rows
    monkeypatch.setattr(
        vote_trees, "solver_rows", lambda job: replace(own := solver_rows(job), targets=1 - own.targets)
    )
    settings = {"learning_rate": 0.05, "embedding_size": 16, "calibrate": False}
    classifier = train_artree(jsonl(rows), tmp_path / "model", device=str(DEVICE), max_steps=60, set=settings)
    found = classifier.predict([row["text"] for row in rows])
    assert sum(own == row["label"] for own, row in zip(found, rows, strict=True)) > 0.9 * len(rows)


def test_a_vote_tree_on_a_backbone_gives_what_it_does_on_the_cpu(jsonl, rows, texts, tmp_path):
    encoder = save_encoder("bert", [row["text"] for row in rows], tmp_path / "encoder")
    classifier = train_artree(jsonl(rows[:60]), tmp_path / "model", backbone=encoder, device=str(DEVICE))
    assert classifier.predict([row["text"] for row in rows[:60]]) == [row["label"] for row in rows[:60]]
    assert_close(classifier.logits(texts), Classifier.from_pretrained(tmp_path / "model", "cpu").logits(texts))


def test_an_mlvae_trains(run, jsonl, rows, tmp_path):
    data, model, device = jsonl(rows), tmp_path / "model", f"--device={DEVICE}"
    sizes = [f"--set={name}_size=32" for name in ("embedding", "hidden", "plan", "encoder")]
    run("mlvae", "train", data, "-o", model, "--max-steps=60", "--set=vocab_size=330", *sizes, device)
    figures = json.loads(run("mlvae", "evaluate", data, "-m", model, "--json", "--samples=1", "-n2", device).stdout)
    assert figures["token_perplexity"] < 100  # of 330 by chance
