"""The models under transformers' own Trainer and collators."""

import copy
import math

import pytest
import torch
from transformers import DataCollatorForLanguageModeling, DataCollatorWithPadding, Trainer, TrainingArguments


def trainer_for(model, tokenizer, rows, folder, **settings):
    examples = [dict(tokenizer(row["text"])) for row in rows]
    collator = DataCollatorForLanguageModeling(tokenizer, mlm=False)
    if not model.can_generate():
        collator = DataCollatorWithPadding(tokenizer)
        examples = [item | {"label": int(row["label"] == "praise")} for item, row in zip(examples, rows, strict=True)]
    arguments = TrainingArguments(folder, use_cpu=True, save_strategy="no", disable_tqdm=True, **settings)
    return Trainer(model, arguments, collator, examples, examples)


def test_a_classifier_learns(make_artree, tokenizer, rows, tmp_path):
    model = make_artree(embedding_size=16, hidden_size=16)
    trainer = trainer_for(
        model, tokenizer, rows, tmp_path, max_steps=50, learning_rate=0.03, per_device_train_batch_size=16
    )
    trainer.train()
    result = trainer.predict(trainer.eval_dataset)
    assert (result.predictions.argmax(1) == result.label_ids).mean() > 0.9


def test_the_latent_stays_in_use_with_no_help_from_the_trainer(make_mlvae, tokenizer, rows, tmp_path):
    model = make_mlvae(embedding_size=32, hidden_size=32, plan_size=16, encoder_size=32, latent_size=8)
    trainer = trainer_for(model, tokenizer, rows, tmp_path, max_steps=200, learning_rate=0.01)
    trainer.train()
    assert trainer.evaluate()["eval_loss"] > 0
    batch = trainer.data_collator(trainer.eval_dataset)
    output = model.eval()(**batch)
    assert output.kl.mean() > 3
    assert model(**batch, latent=output.latent.roll(1, 0)).reconstruction.mean() > output.reconstruction.mean() + 3


@pytest.mark.parametrize("family", ["artree", "mlvae"])
def test_gradient_accumulation_leaves_the_step_alone(
    make_artree, make_mlvae, tokenizer, rows, tmp_path, monkeypatch, family
):
    monkeypatch.setattr(torch, "randn_like", torch.ones_like)
    start = make_artree() if family == "artree" else make_mlvae(prefix_rate=0, free_bits=0.5)
    changes = []
    for parts in (1, 4):
        model = copy.deepcopy(start)
        settings = {"per_device_train_batch_size": 8 // parts, "gradient_accumulation_steps": parts, "max_grad_norm": 0}
        trainer_for(model, tokenizer, rows[:8], tmp_path, max_steps=1, optim="sgd", learning_rate=1, **settings).train()
        changes.append([new - old for new, old in zip(model.parameters(), start.parameters(), strict=True)])
    assert max(change.abs().max() for change in changes[0]) > 0.01
    torch.testing.assert_close(*changes, atol=1e-4, rtol=1e-4)


def cross_entropy(outputs, labels, num_items_in_batch):
    return torch.nn.functional.cross_entropy(outputs.logits, labels)


@pytest.mark.parametrize("setting", ["label_smoothing_factor", "compute_loss_func"])
def test_a_loss_that_would_leave_the_scorer_untrained_is_refused(make_artree, tokenizer, rows, tmp_path, setting):
    def train(model):
        smoothing = 0.1 * (setting == "label_smoothing_factor")
        trainer = trainer_for(model, tokenizer, rows[:8], tmp_path, max_steps=1, label_smoothing_factor=smoothing)
        trainer.compute_loss_func = None if smoothing else cross_entropy
        trainer.train()

    with pytest.raises(ValueError, match=f"{setting}.* the Trainer withholds them"):
        train(make_artree())
    model = make_artree(tree_policy="gumbel")  # whose scorer learns from any loss
    before = model.model.encoder.tree.policy.scorer[0].weight.clone()
    train(model)
    assert not torch.equal(model.model.encoder.tree.policy.scorer[0].weight, before)


def test_a_loss_that_would_teach_an_mlvae_to_copy_is_refused(make_mlvae, tokenizer, rows, tmp_path):
    def next_tokens(outputs, labels, num_items_in_batch):
        return torch.nn.functional.cross_entropy(outputs.logits[:, :-1].mT, labels[:, 1:])

    def train(variant, loss=None, **settings):
        trainer = trainer_for(make_mlvae(vae_type=variant), tokenizer, rows[:8], tmp_path, max_steps=1, **settings)
        trainer.compute_loss_func = loss
        return trainer.train().training_loss

    for variant in ("ml-vae-d", "ml-lm"):
        with pytest.raises(ValueError, match="learn to copy"):
            train(variant, label_smoothing_factor=0.1)
    with pytest.raises(ValueError, match="With compute_loss_func"):
        train("ml-vae-d", next_tokens)
    assert train("ml-lm", next_tokens) == pytest.approx(math.log(len(tokenizer)), abs=1)  # it has no KL to lose


def test_a_loop_that_keeps_the_labels_is_refused_only_once_it_trains(make_artree):
    logits = make_artree().train()(torch.tensor([[50, 60]])).logits
    with pytest.raises(ValueError, match="pass the labels"):
        logits.sum().backward()


@pytest.mark.parametrize("family", ["artree", "mlvae"])
def test_neftune_adds_noise_to_the_embeddings(make_artree, make_mlvae, tokenizer, rows, tmp_path, family):
    start, losses = make_artree() if family == "artree" else make_mlvae(), []
    for alpha in (None, 1e-6, 50):
        settings = {"max_steps": 1, "neftune_noise_alpha": alpha, "gradient_checkpointing": True}
        losses.append(
            trainer_for(copy.deepcopy(start), tokenizer, rows[:8], tmp_path, **settings).train().training_loss
        )
    assert losses[0] == pytest.approx(losses[1], rel=0.05)
    assert losses[2] != pytest.approx(losses[1], rel=1e-4)
