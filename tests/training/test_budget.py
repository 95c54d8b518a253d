"""The time limit, on a clock that the test moves."""

from types import SimpleNamespace

import pytest
from transformers import TrainerControl, TrainerState

from hf_mlvae_artree.training import callbacks
from hf_mlvae_artree.training.trainer import BudgetTrainer


@pytest.mark.parametrize("scoring", [0.002, 0.02, 0.1])
def test_validation_takes_a_tenth_of_the_time_at_most(monkeypatch, scoring):
    """Training takes 0.1 seconds a text, and the 1,000 validation texts `scoring` seconds each."""
    clock = SimpleNamespace(now=0.0, validating=0.0, last=False)
    monkeypatch.setattr(callbacks.time, "monotonic", lambda: clock.now)
    arguments = SimpleNamespace(world_size=1, eval_strategy="steps", save_strategy="steps")
    budget, state, control = callbacks.Budget(max_minutes=2), TrainerState(), TrainerControl()
    budget.on_train_begin(arguments, state, control)
    budget.release_signal()
    while not control.should_training_stop:
        clock.now, control = clock.now + 0.8, TrainerControl()
        budget.on_step_end(arguments, state, control)
        if control.should_evaluate:
            seconds = scoring * budget.validation_rows(1000, batch=8)
            clock.now, clock.validating = clock.now + seconds, clock.validating + seconds
            budget.on_evaluate(arguments, state, control, metrics={"eval_runtime": seconds})
    assert control.should_evaluate
    assert 0 < clock.validating <= 12


@pytest.mark.parametrize("losses, is_improving", [([2, 1.5, 1.2, 1], True), ([2, 1.1, 1.02, 1], False), ([1], False)])
def test_a_run_knows_whether_its_loss_was_still_falling_fast(losses, is_improving):
    history = [{"step": 10 * step, "eval_loss": loss} for step, loss in enumerate(losses, 1)]
    trainer = SimpleNamespace(state=TrainerState(global_step=10 * len(losses), log_history=history), fast_fall=0.05)
    assert BudgetTrainer.is_still_improving(trainer) == is_improving


@pytest.mark.parametrize("ready_after, ends_at", [(45, 120), (110, 140)])
def test_getting_ready_counts_but_leaves_some_time_to_train(monkeypatch, ready_after, ends_at):
    clock = SimpleNamespace(now=ready_after)
    monkeypatch.setattr(callbacks.time, "monotonic", lambda: clock.now)
    arguments = SimpleNamespace(world_size=1, eval_strategy="no", save_strategy="no")
    budget, control = callbacks.Budget(max_minutes=2, started=0.0), TrainerControl()
    budget.on_train_begin(arguments, TrainerState(), control)
    budget.release_signal()
    assert budget.spent == 0  # so that the schedules start at their beginning
    while not control.should_training_stop:
        clock.now += 1
        budget.on_step_end(arguments, TrainerState(), control)
    assert clock.now == ends_at


def test_a_papers_preset_stops_when_validation_stalls(run, jsonl, rows, tmp_path):
    sizes = [f"--set={name}_size=4" for name in ("embedding", "hidden", "head")]
    options = ["--preset", "paper-sst2", *sizes, "--set=learning_rate=0", "--set=patience=2"]
    messages = run("artree", "train", jsonl(rows[:60]), "-o", tmp_path / "model", *options).stderr
    assert "step 3 of 40" in messages
    assert "step 4 of" not in messages
