"""What `make demo` runs: the starters, then a brief fine-tuning that is saved and loaded again."""

import subprocess
import sys
import tempfile

from sample_data import LABELS, feedback
from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    Trainer,
    TrainingArguments,
    logging,
    pipeline,
    set_seed,
)

from hf_mlvae_artree import LatentSpace, starter

logging.set_verbosity_error()
logging.disable_progress_bar()
set_seed(0)

space = LatentSpace.from_pretrained(starter("abstracts"))
print("== Two new abstracts", *space.sample(2, seed=0), sep="\n\n")
galaxies = (
    "We measure the star formation rates of dwarf galaxies in a nearby cluster. "
    "Their molecular gas and stellar masses follow the same relation as in massive spiral galaxies at low redshift."
)
language = (
    "Large language models often fail at reasoning in languages other than English. "
    "We introduce a multilingual benchmark of questions, and show that fine-tuning LLMs improves their answers."
)
print("\n== From galaxies to language models", *space.interpolate(galaxies, language, 4, sentences=2), sep="\n\n")

print("\n== A sentence's tree, and each word's share of the result\n", flush=True)
sentence = "The plot is thin, but the acting is wonderful."
subprocess.run(
    [sys.executable, "-m", "hf_mlvae_artree", "artree", "explain", sentence, "-m", "sentiment-votes"], check=True
)

print("== Fine-tuning the sentiment starter on parcel feedback\n")
tokenizer = AutoTokenizer.from_pretrained(starter("sentiment"))
model = AutoModelForSequenceClassification.from_pretrained(
    starter("sentiment"), id2label=dict(enumerate(LABELS)), label2id={name: i for i, name in enumerate(LABELS)}
)
data = feedback().map(lambda batch: tokenizer(batch["text"]), batched=True)
with tempfile.TemporaryDirectory() as folder:
    trainer = Trainer(
        model,
        TrainingArguments(folder, learning_rate=1e-3, num_train_epochs=1, dataloader_pin_memory=False),
        train_dataset=data["train"],
        processing_class=tokenizer,
        compute_metrics=lambda result: {"accuracy": (result.predictions.argmax(1) == result.label_ids).mean()},
    )
    before = trainer.predict(data["test"]).metrics["test_accuracy"]
    trainer.train()
    print(f"accuracy {before:.2f} before, {trainer.predict(data['test']).metrics['test_accuracy']:.2f} after")
    trainer.save_model(folder)
    text = "The driver charged me twice."
    print(f"saved and loaded again: {text!r} ->", pipeline("text-classification", model=folder)(text)[0])
