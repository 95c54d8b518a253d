"""Named values for the config, `TrainingArguments` and the recipe."""

from typing import Any

# GloVe's vectors are about 6.5 long, and we store vectors at length 1, where the same step would move them further.
# `embedding_rate` undoes that: by 6.5 for Adam, and by its square for Adadelta, whose small steps follow the gradient.
_ADAM = {"optimizer": "adam", "learning_rate": 1e-3, "embedding_rate": 0.15}
_ADADELTA = {"optimizer": "adadelta", "learning_rate": 1.0, "embedding_rate": 0.025}
_SNLI = {"head_batch_norm": True, "num_train_epochs": 10}
_SST = _ADADELTA | {"train_sampling_strategy": "group_by_length"}  # as the authors' code batches its phrases


def _artree(word: int, hidden: int, head: int, dropout: float, batch: int, trees: int) -> dict[str, Any]:
    return {
        "embedding_size": word,
        "hidden_size": hidden,
        "head_size": head,
        "dropout": dropout,
        "word_dropout": 0.0,
        "num_sampled_trees": trees,
        "tree_policy": "reinforce-macro",
        "per_device_train_batch_size": batch,
        "max_grad_norm": 5.0,
        "weight_decay": 1e-5,
        "num_train_epochs": 20,
        # The authors' code halves the rate when the validation accuracy stalls. How long to wait is our choice.
        "eval_steps": 0.01,
        "lr_scheduler_type": "reduce_lr_on_plateau",
        "lr_scheduler_kwargs": {"factor": 0.5, "patience": 4},
        "patience": 12,
    }


PRESETS: dict[str, dict[str, dict[str, Any]]] = {
    "artree": {
        "paper-sst2": _artree(300, 300, 300, 0.5, 32, 3) | _SST,
        "paper-sst5": _artree(300, 300, 1024, 0.5, 64, 3) | _SST,
        "paper-snli-100d": _artree(100, 100, 200, 0.1, 128, 2) | _ADAM | _SNLI,
        "paper-snli-300d": _artree(300, 300, 1024, 0.1, 128, 2) | _ADAM | _SNLI | {"freeze_embeddings": True},
        "paper-age": _artree(300, 600, 2000, 0.3, 50, 3) | _ADAM,
    },
    "mlvae": {
        "paper": {
            # The paper's model, loss and decoding, with none of our additions.
            "free_bits": 0.0,
            "bow_weight": 0.0,
            "plan_skip": False,
            "prefix_rate": 0.0,
            "label_weight": 0.0,
            "softmax_stride": 1,
            "recase": False,
            "paragraph_ban": 0,
            "plain_decoding": True,
            # Our choices, where the paper says nothing.
            "kl_warmup": 0.5,
            "learning_rate": 3e-3,
        },
    },
}
