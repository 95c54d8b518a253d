"""The models. Everything here works on tensors alone: no text, files or Trainer."""

# Its first import registers our models, which must not find a module of this folder half loaded.
import transformers  # noqa: F401
