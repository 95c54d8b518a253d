"""How transformers' Auto classes find this package from a saved folder, with `trust_remote_code=True`."""

from pathlib import Path

ARTREE_CLASSES = {
    "AutoConfig": "ARTreeConfig",
    "AutoModel": "ARTreeModel",
    "AutoModelForSequenceClassification": "ARTreeForSequenceClassification",
}

_LOADER = "load_from_package"
# transformers leaves an import inside `try` alone. Its own hint would name the module, not what to install.
_LOADER_CODE = '''"""This model's code is the package hf-mlvae-artree."""

try:
    from hf_mlvae_artree import *
except ModuleNotFoundError as error:
    raise ImportError("This model needs the package hf-mlvae-artree: install it, as its README says.") from error
'''


def write_loader(folder: Path, classes: dict[str, str]) -> dict[str, str]:
    """Write the module that imports the package, and return the config's `auto_map` for these classes."""
    (folder / f"{_LOADER}.py").write_text(_LOADER_CODE, encoding="utf-8")
    return {auto: f"{_LOADER}.{name}" for auto, name in classes.items()}
