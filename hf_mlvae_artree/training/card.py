"""The model card of a trained model. It is published, so it holds no secret and none of the user's folders."""

import hashlib
import json
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..saved.model_files import CARD_NAMES
from ..text.display import printable
from ..text.redaction import redacted
from .options import as_flag

_TEMPLATE = """\
---
library_name: transformers
pipeline_tag: {task}
tags:
- hf-mlvae-artree
- {model_type}
---

# {title}

This model {purpose} ([paper](https://arxiv.org/abs/{paper})). It needs the package `hf-mlvae-artree`.

{usage}

## Training

It was trained on {rows:,} texts by this command, and `training_run.json` has every setting:

{command}

{metrics}"""
_PIPELINE = """\
import hf_mlvae_artree  # registers the model
from transformers import pipeline

print(pipeline("{task}", model={name!r})({text}))"""
_CONDITIONAL = """\
from hf_mlvae_artree import LatentSpace

print(LatentSpace.from_pretrained({name!r}).sample(1, condition="A title"))"""
_FAMILIES = {
    "artree": ("AR-Tree", "1811.02338", "text-classification", "classifies a text and shows which words mattered"),
    "mlvae": ("ml-VAE", "1902.00154", "text-generation", "maps a paragraph to a latent vector and back"),
}
_SEAL = "<!-- train may replace this card while it is unchanged: {} -->\n"


def model_card(config: Mapping[str, Any], name: str, command: str, rows: int, metrics: dict[str, float]) -> str:
    """What the model is, how it was made, how well it does and how to use it. `name` is its folder or Hub id."""
    title, paper, task, purpose = _FAMILIES[config["model_type"]]
    text = '{"text": "A text.", "text_pair": "Another."}' if config.get("sentence_pairs") else '"The"'
    usage = _CONDITIONAL if config.get("conditional") else _PIPELINE
    table = "".join(f"| {metric} | {value:.4g} |\n" for metric, value in metrics.items())
    card = _TEMPLATE.format(
        title=title,
        paper=paper,
        task=task,
        purpose=purpose,
        model_type=config["model_type"],
        usage=_code(usage.format(task=task, name=name, text=text), "python"),
        rows=rows,
        command=_code(printable(command), "sh"),
        metrics=f"| On held-out texts | |\n|---|---|\n{table}\n" if metrics else "",
    )
    card = redacted(card)
    return card + _seal(card.encode())


def command_line(program: str, data: str, output: str, options: dict[str, Any]) -> str:
    """The command that has these options."""
    words = [program, "train", data, "-o", output]
    for name, value in options.items():
        if name == "set":
            for setting, chosen in value.items():
                words += ["--set", f"{setting}={chosen if isinstance(chosen, str) else json.dumps(chosen)}"]
        elif isinstance(value, bool):
            words.append(as_flag(name))
        elif isinstance(value, list) and not name.endswith(("_column", "_names")):
            words += [word for item in value for word in (as_flag(name), str(item))]
        else:
            words += [as_flag(name), ",".join(map(str, value)) if isinstance(value, list) else str(value)]
    return shlex.join(words)


def is_our_card(content: bytes) -> bool:
    """Whether `model_card` wrote this, and nobody has edited it since."""
    card, comment, rest = content.replace(b"\r\n", b"\n").rpartition(b"<!--")
    return comment + rest == _seal(card).encode()


def card_name(folder: Path) -> str:
    """The name under which a card replaces nothing that the user wrote."""
    for name in CARD_NAMES:
        path = folder / name
        if not path.exists() or is_our_card(path.read_bytes()):
            return name
    raise ValueError(f"{folder} has a README.md and a MODEL_CARD.md that are not train's own: move one away.")


def _seal(card: bytes) -> str:
    return _SEAL.format(hashlib.sha256(card).hexdigest()[:16])


def _code(text: str, language: str) -> str:
    """A fence longer than any run of backticks inside, so that a file's name cannot close it."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"
