"""ml-VAE and AR-Tree for transformers. Importing this package registers them with the Auto classes and `pipeline`.

Importing torch takes seconds, so each name is loaded on first use, and the models are registered as soon as
transformers is imported, be that before this package or after it.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wrapt import register_post_import_hook

if TYPE_CHECKING:
    from .classifying.classifier import Classifier as Classifier
    from .configuration.artree import ARTreeConfig as ARTreeConfig
    from .configuration.mlvae import MLVAEConfig as MLVAEConfig
    from .data.corpus import load_corpus as load_corpus
    from .modeling.artree.models import ARTreeForSequenceClassification as ARTreeForSequenceClassification
    from .modeling.artree.models import ARTreeModel as ARTreeModel
    from .modeling.mlvae.models import MLVAEForCausalLM as MLVAEForCausalLM
    from .modeling.mlvae.models import MLVAEModel as MLVAEModel
    from .starters import starter as starter
    from .text.tokenization import train_tokenizer as train_tokenizer
    from .training.api import train_artree as train_artree
    from .training.api import train_mlvae as train_mlvae
    from .writing.latent_space import LatentSpace as LatentSpace

__version__ = "0.2.0"

_MODULES = {
    "ARTreeConfig": "configuration.artree",
    "ARTreeForSequenceClassification": "modeling.artree.models",
    "ARTreeModel": "modeling.artree.models",
    "Classifier": "classifying.classifier",
    "LatentSpace": "writing.latent_space",
    "MLVAEConfig": "configuration.mlvae",
    "MLVAEForCausalLM": "modeling.mlvae.models",
    "MLVAEModel": "modeling.mlvae.models",
    "load_corpus": "data.corpus",
    "starter": "starters",
    "train_artree": "training.api",
    "train_mlvae": "training.api",
    "train_tokenizer": "text.tokenization",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULES[name]}", __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


register_post_import_hook(lambda _: import_module(".modeling.registration", __name__), "transformers")
register_post_import_hook(lambda _: import_module(".classifying.pipeline", __name__), "transformers.pipelines")
