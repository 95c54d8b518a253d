"""One `PreTrainedConfig` for each model family."""
