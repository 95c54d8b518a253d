"""The model card of a trained model. It is published, so it holds no secret and none of the user's folders."""

import hashlib
import json
import re
import shlex
from pathlib import Path
from typing import Any

from ..data.source import Source
from ..text.redaction import redacted
from .request import MODEL_OPTIONS, Request, as_flag

_FAMILIES = {
    "artree": ("AR-Tree", "1811.02338", "text-classification", "classifies a text and shows which words mattered"),
    "mlvae": ("ml-VAE", "1902.00154", "text-generation", "maps a paragraph to a latent vector and back"),
}
_READING = ("text_column", "label_column", "pair_column", "condition_column", "encoding", "streaming")
_SEAL = "<!-- train may replace this card while it is unchanged: {} -->\n"


def model_card(model: Any, name: str, command: str, rows: int, steps: int, figures: dict[str, float]) -> str:
    """What the model is, how it was made, how well it does and how to use it. `name` is its folder or Hub id."""
    config = model.config
    title, paper, task, purpose = _FAMILIES[config.model_type]
    if getattr(config, "conditional", False):
        usage = (
            "from hf_mlvae_artree import LatentSpace\n\n"
            f'print(LatentSpace.from_pretrained({name!r}).sample(1, condition="A title"))'
        )
    else:
        text = '{"text": "A text.", "text_pair": "Another."}' if getattr(config, "sentence_pairs", False) else '"The"'
        usage = (
            "import hf_mlvae_artree  # registers the model\nfrom transformers import pipeline\n\n"
            f'print(pipeline("{task}", model={name!r})({text}))'
        )
    parts = [
        f"---\nlibrary_name: transformers\npipeline_tag: {task}\ntags:\n- hf-mlvae-artree\n- {config.model_type}\n---",
        f"# {title}",
        f"This model {purpose} ([paper](https://arxiv.org/abs/{paper})). It has {model.num_parameters():,} "
        "parameters, and needs the package `hf-mlvae-artree`.",
        _code(usage, "python"),
        "## Training",
        f"{steps:,} steps on {rows:,} texts, by this command:",
        _code(command, "sh"),
        "| On the validation texts | |\n|---|---|\n" + "\n".join(f"| {k} | {v:.4g} |" for k, v in figures.items()),
    ]
    card = redacted("\n\n".join(parts)) + "\n\n"
    return card + _seal(card.encode())


def is_our_card(content: bytes) -> bool:
    """Whether `model_card` wrote this, and nobody has edited it since."""
    card, comment, rest = content.replace(b"\r\n", b"\n").rpartition(b"<!--")
    return comment + rest == _seal(card).encode()


def public_command(request: Request, source: Source) -> str:
    """The command line of a request, with each file and folder by its name alone."""
    options = {name: getattr(source, name) for name in _READING} | {"no_header": not source.header} | request.options
    words = [request.family, "train", public_name(source.name), "-o", request.output.resolve().name]
    for name, value in options.items():
        if value is not None and value is not False and name not in ("resume", "overwrite"):
            shown = public_name(str(value)) if name in MODEL_OPTIONS[request.family] else str(value)
            words += [as_flag(name)] if value is True else [as_flag(name), shown]
    for name, value in request.settings.items():
        words += ["--set", f"{name}={public_name(value) if isinstance(value, str) else json.dumps(value)}"]
    return shlex.join(words)


def public_name(name: str) -> str:
    """A Hub id as it is, and the last part of a path."""
    path = Path(name)
    return path.resolve().name if path.is_absolute() or (len(name) < 256 and path.exists()) else name


def _seal(card: bytes) -> str:
    return _SEAL.format(hashlib.sha256(card).hexdigest()[:16])


def _code(text: str, language: str) -> str:
    """A fence longer than any run of backticks inside, so that a file's name cannot close it."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"
