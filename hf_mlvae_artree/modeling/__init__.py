"""The models. Everything here works on tensors alone: no text, files or Trainer."""
