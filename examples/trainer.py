"""Train a new AR-Tree with the stock Trainer and collator."""

import tempfile

from sample_data import LABELS, feedback
from transformers import AutoModelForSequenceClassification, DataCollatorWithPadding, Trainer, TrainingArguments

from hf_mlvae_artree import ARTreeConfig, train_tokenizer

data = feedback()
tokenizer = train_tokenizer(data["train"]["text"], task="classification")
data = data.map(lambda batch: tokenizer(batch["text"]), batched=True)
config = ARTreeConfig.from_tokenizer(tokenizer, id2label=dict(enumerate(LABELS)))

with tempfile.TemporaryDirectory() as folder:
    trainer = Trainer(
        AutoModelForSequenceClassification.from_config(config),
        TrainingArguments(folder, learning_rate=3e-3, num_train_epochs=2, per_device_train_batch_size=16),
        data_collator=DataCollatorWithPadding(tokenizer),
        train_dataset=data["train"],
        compute_metrics=lambda result: {"accuracy": (result.predictions.argmax(1) == result.label_ids).mean()},
    )
    trainer.train()
    print(f"accuracy {trainer.evaluate(data['test'])['eval_accuracy']:.2f}")
