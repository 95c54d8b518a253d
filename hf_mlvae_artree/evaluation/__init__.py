"""From a model and a corpus to figures and reports."""
