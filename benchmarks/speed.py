"""Time both models beside their rivals, on real text, with the same threads."""

import argparse
import copy
import random
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import torch
import transformers
from torch import Tensor, nn
from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification, AutoTokenizer, GenerationMixin

from hf_mlvae_artree import ARTreeConfig, ARTreeForSequenceClassification, LatentSpace, starter

from . import commands
from .corpora import Corpora, parse, print_header, print_row, split
from .judges import DISTILBERT, DISTILGPT2
from .plain.artree import RecursiveARTree
from .timing import Clock, Work


class Race(NamedTuple):
    """A row of the table. Each side has its rate in each precision."""

    work: str
    ours: dict[str, float]
    rival_name: str
    rival: dict[str, float]


class PaddedBiLSTM(nn.Module):
    """A classifier of the same width with no tree."""

    def __init__(self, vocabulary: int, width: int) -> None:
        super().__init__()
        self.embed = nn.Embedding(vocabulary, width)
        self.lstm = nn.LSTM(width, width // 2, bidirectional=True, batch_first=True)
        self.head = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 2))

    def forward(self, input_ids: Tensor) -> Tensor:
        states, _ = self.lstm(self.embed(input_ids))
        return self.head(states.masked_fill((input_ids == 0)[..., None], -1).amax(1))


def pad(rows: list[list[int]], clock: Clock) -> Tensor:
    return nn.utils.rnn.pad_sequence([torch.tensor(row) for row in rows], batch_first=True).to(clock.device)


def in_batches(items: list[Any], size: int) -> list[list[Any]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def tree_races(data: Corpora, clock: Clock, size: int) -> Iterator[Race]:
    """Whole SST sentences, unsorted. A token is a word, so all sides have the same nodes."""
    texts = [row["text"].lower() for row in split(data, "sst2-phrases", "train") if row["sentence"]]
    tokenizer = AutoTokenizer.from_pretrained(starter("sentiment"))
    rows = [
        [token for token in ids if token > 3] for ids in tokenizer(random.Random(0).sample(texts, 512))["input_ids"]
    ]
    vocabulary = sorted({token for row in rows for token in row})
    rows = [[4 + vocabulary.index(token) for token in row] for row in rows]
    batches = [
        (batch, pad(batch, clock), torch.arange(size, device=clock.device) % 2) for batch in in_batches(rows, size)
    ]
    few = batches[: 128 // size]  # for the recursion, which takes seconds a batch
    sizes = {"vocab_size": 8000, "embedding_size": 300, "hidden_size": 300, "head_size": 300, "dropout": 0}
    paper, default = (
        ARTreeForSequenceClassification(ARTreeConfig(**sizes, **policy)).to(clock.device)
        for policy in ({"tree_policy": "reinforce-macro"}, {})
    )
    bilstm, recursive = PaddedBiLSTM(8000, 300).to(clock.device), RecursiveARTree(paper)

    def train(model: nn.Module, loss: Any, batches: list[Any]) -> dict[str, float]:
        return clock.rates(partial(clock.training, model.train(), lambda batch: (loss(*batch), size)), batches)

    def infer(model: nn.Module, logits: Any, batches: list[Any]) -> dict[str, float]:
        model.eval()
        return clock.rates(partial(clock.inference, lambda batch: len(logits(*batch[:2]))), batches)

    yield Race(
        f"AR-Tree training, K = 3, batch {size}",
        train(paper, lambda _, ids, labels: paper(ids, labels=labels).loss, few),
        "recursion",
        train(paper, lambda texts, _, labels: recursive.reinforce_loss(texts, labels), few),
    )
    yield Race(
        f"AR-Tree inference, batch {size}",
        infer(paper, lambda _, ids: paper(ids).logits, few),
        "recursion",
        infer(paper, lambda texts, _: recursive.logits(texts), few),
    )
    yield Race(
        f"AR-Tree training, default policy, batch {size}",
        train(default, lambda _, ids, labels: default(ids, labels=labels).loss, batches),
        "BiLSTM",
        train(bilstm, lambda _, ids, labels: nn.functional.cross_entropy(bilstm(ids), labels), batches),
    )
    yield Race(
        f"AR-Tree inference, default policy, batch {size}",
        infer(default, lambda _, ids: default(ids).logits, batches),
        "BiLSTM",
        infer(bilstm, lambda _, ids: bilstm(ids), batches),
    )


def label_races(data: Corpora, clock: Clock) -> Iterator[Race]:
    """The SST-2 test split, sorted by length, in batches of 128."""
    rows = sorted(split(data, "sst2-phrases", "test"), key=lambda row: len(row["text"]))
    results = []
    for name in (starter("sentiment"), DISTILBERT):
        model = AutoModelForSequenceClassification.from_pretrained(name).to(clock.device)
        tokenizer, right = AutoTokenizer.from_pretrained(name), {}

        def label(
            batch: list[dict[str, str]], model: Any = model, tokenizer: Any = tokenizer, right: Any = right
        ) -> int:
            encoded = tokenizer([row["text"] for row in batch], padding=True, return_token_type_ids=False)
            inputs = {key: torch.tensor(value, device=clock.device) for key, value in encoded.items()}
            for row, index in zip(batch, model(**inputs).logits.argmax(1).tolist(), strict=True):
                right.setdefault(id(row), model.config.id2label[index].lower() == row["label"])
            return len(batch)

        rates = clock.rates(partial(clock.inference, label), in_batches(rows, 128))
        results.append((f"{sum(right.values()) / len(rows):.1%} right", rates))
    yield Race(f"Text to label, {results[0][0]}", results[0][1], f"DistilBERT, {results[1][0]}", results[1][1])


def sampling_races(data: Corpora, clock: Clock) -> Iterator[Race]:
    """Words a second, for 64 paragraphs at temperature 0.7 from the top 50 tokens.

    Ours end by themselves. distilgpt2 writes 100 tokens after "We study", so it has no finished row and a short cache.
    It has 15 times the parameters and runs in transformers' own loop, so a ratio is not that of two methods.
    """
    settings = {"do_sample": True, "temperature": 0.7, "top_k": 50}

    def sampler(name: str, generate: Any) -> dict[str, float]:
        loaded, tokenizer = AutoModelForCausalLM.from_pretrained(name), AutoTokenizer.from_pretrained(name)

        def make(dtype: torch.dtype) -> Work:
            model = copy.deepcopy(loaded).to(clock.device, dtype)

            def work(seed: int) -> int:
                torch.manual_seed(seed)
                texts = generate(model, tokenizer)
                if isinstance(texts, Tensor):
                    texts = tokenizer.batch_decode(texts, skip_special_tokens=True)
                return sum(len(text.split()) for text in texts)

            return work

        return clock.rates(make, [0])

    def gpt2(model: Any, tokenizer: Any) -> Tensor:
        prompts = tokenizer(["We study"] * 64, return_tensors="pt").to(clock.device)
        return model.generate(**prompts, **settings, min_new_tokens=100, max_new_tokens=100)[:, 2:]

    def stock_loop(model: Any, tokenizer: Any) -> Tensor:
        return model.generate(num_return_sequences=64, custom_generate=GenerationMixin._sample, **settings)

    rival = sampler(DISTILGPT2, gpt2)
    ways = {
        "`generate`": lambda model, _: model.generate(num_return_sequences=64, **settings),
        "`generate` held to transformers' own loop": stock_loop,
        "`LatentSpace.sample`": lambda model, tokenizer: LatentSpace(model, tokenizer).sample(64),
    }
    for name, generate in ways.items():
        yield Race(f"Sampling, words, {name}", sampler(starter("abstracts"), generate), "distilgpt2", rival)


RACES = {
    "tree-32": partial(tree_races, size=32),
    "tree-128": partial(tree_races, size=128),
    "label": label_races,
    "sampling": sampling_races,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--passes", type=int, default=3, help="for each measurement, ours and the rivals' alike")
    parts = [*RACES, *commands.TABLES]
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parse(parser)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    clock = Clock(arguments.device, arguments.passes)
    print(f"torch {torch.__version__}, transformers {transformers.__version__}, {torch.get_num_threads()} threads")

    precisions = " / ".join(clock.precisions())
    print_header("Work", f"Ours, {precisions}", "Rival", f"Rival, {precisions}", "Best against best")
    for name, races in RACES.items():
        torch.manual_seed(0)
        for race in races(arguments.data, clock) if name in arguments.only else ():
            ours, rival = (" / ".join(f"{rate:,.0f}" for rate in side.values()) for side in (race.ours, race.rival))
            print_row(
                race.work, ours, race.rival_name, rival, f"{max(race.ours.values()) / max(race.rival.values()):.2f}"
            )
    for name, table in commands.TABLES.items():
        if name in arguments.only:
            table(arguments.data, clock)


if __name__ == "__main__":
    main()
