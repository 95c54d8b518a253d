"""ml-VAE and AR-Tree for transformers. Importing this package registers them with the Auto classes and `pipeline`.

Importing torch takes seconds, so each name is loaded on first use, and the models are registered as soon as
transformers is imported, be that before this package or after it.
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from wrapt import register_post_import_hook

if TYPE_CHECKING:
    from .classification.classifier import Classifier as Classifier
    from .classification.estimator import ARTreeClassifier as ARTreeClassifier
    from .classification.training.entry import train_artree as train_artree
    from .configuration.artree import ARTreeConfig as ARTreeConfig
    from .configuration.mlvae import MLVAEConfig as MLVAEConfig
    from .data.corpus import load_corpus as load_corpus
    from .generation.latent_space import LatentSpace as LatentSpace
    from .generation.training.entry import train_mlvae as train_mlvae
    from .modeling.artree.models import ARTreeForSequenceClassification as ARTreeForSequenceClassification
    from .modeling.artree.models import ARTreeModel as ARTreeModel
    from .modeling.mlvae.models import MLVAEForCausalLM as MLVAEForCausalLM
    from .modeling.mlvae.models import MLVAEModel as MLVAEModel
    from .starters import starter as starter
    from .text.tokenization import train_tokenizer as train_tokenizer

__version__ = "0.4.0"

_MODULES = {
    "ARTreeClassifier": "classification.estimator",
    "ARTreeConfig": "configuration.artree",
    "ARTreeForSequenceClassification": "modeling.artree.models",
    "ARTreeModel": "modeling.artree.models",
    "Classifier": "classification.classifier",
    "LatentSpace": "generation.latent_space",
    "MLVAEConfig": "configuration.mlvae",
    "MLVAEForCausalLM": "modeling.mlvae.models",
    "MLVAEModel": "modeling.mlvae.models",
    "load_corpus": "data.corpus",
    "starter": "starters",
    "train_artree": "classification.training.entry",
    "train_mlvae": "generation.training.entry",
    "train_tokenizer": "text.tokenization",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


def _register_models(_: object) -> None:
    """A config's module imports transformers, and the models import it. So while it loads, wait for its own hook."""
    if all(hasattr(sys.modules[module], name) for module, name in _CONFIGS.items() if module in sys.modules):
        from .modeling import registration  # noqa: F401


def _register_pipeline(_: object) -> None:
    from .classification.neural import pipeline  # noqa: F401


_CONFIGS = {f"{__name__}.{_MODULES[name]}": name for name in ("ARTreeConfig", "MLVAEConfig")}
for _module in ("transformers", *_CONFIGS):
    register_post_import_hook(_register_models, _module)
register_post_import_hook(_register_pipeline, "transformers.pipelines")
