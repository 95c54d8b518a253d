"""One `PreTrainedConfig` for each model family."""

# Its first import registers our models, which must not find a module of this folder half loaded.
import transformers  # noqa: F401
