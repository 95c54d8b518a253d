"""The model card of a trained model."""

import re

from huggingface_hub import ModelCardData
from transformers import PreTrainedModel

from .request import Request

_FAMILIES = {
    "artree": ("AR-Tree", "1811.02338", "text-classification", "classifies a text and shows which words mattered"),
    "mlvae": ("ml-VAE", "1902.00154", "text-generation", "maps a paragraph to a latent vector and back"),
}


def model_card(model: PreTrainedModel, request: Request, rows: int, steps: int, figures: dict[str, float]) -> str:
    """What the model is, how it was made, how well it does and how to use it."""
    config = model.config
    name, paper, task, purpose = _FAMILIES[config.model_type]
    metadata = ModelCardData(
        library_name="transformers", pipeline_tag=task, tags=["hf-mlvae-artree", config.model_type]
    )
    location = request.push_to_hub or request.output.as_posix()
    if getattr(config, "conditional", False):
        usage = (
            "from hf_mlvae_artree import LatentSpace\n\n"
            f'print(LatentSpace.from_pretrained({location!r}).sample(1, condition="A title"))'
        )
    else:
        text = '{"text": "A text.", "text_pair": "Another."}' if getattr(config, "sentence_pairs", False) else '"The"'
        usage = (
            "import hf_mlvae_artree  # registers the model\nfrom transformers import pipeline\n\n"
            f'print(pipeline("{task}", model={location!r})({text}))'
        )
    parts = [
        f"---\n{metadata.to_yaml()}\n---",
        f"# {name}",
        f"This model {purpose} ([paper](https://arxiv.org/abs/{paper})). It has {model.num_parameters():,} "
        "parameters, and needs the package `hf-mlvae-artree`.",
        _code(usage, "python"),
        "## Training",
        f"{steps:,} steps on {rows:,} texts, by this command:",
        _code(request.command, "sh"),
        "| On the validation texts | |\n|---|---|\n" + "\n".join(f"| {k} | {v:.4g} |" for k, v in figures.items()),
    ]
    return "\n\n".join(parts) + "\n"


def _code(text: str, language: str) -> str:
    """A fence longer than any run of backticks inside, so that a file's name cannot close it."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"
