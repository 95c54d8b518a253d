"""ml-VAE and AR-Tree for transformers. Importing this package registers them with the Auto classes and `pipeline`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"
__all__ = [
    "ARTreeConfig",
    "ARTreeForSequenceClassification",
    "ARTreeModel",
    "LatentSpace",
    "MLVAEConfig",
    "MLVAEForCausalLM",
    "MLVAEModel",
    "load_corpus",
    "starter",
    "train_tokenizer",
]

# Importing torch takes seconds, which `--help` must not wait for. So our own commands import it when they need it.
_IS_OUR_COMMAND = Path(sys.argv[0]).name in ("artree", "mlvae") or (sys.argv[0] == "-m" and __name__ in sys.orig_argv)

if TYPE_CHECKING or not _IS_OUR_COMMAND:
    from .registration import *  # noqa: F403
else:

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from . import registration

        return getattr(registration, name)
