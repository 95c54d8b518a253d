"""Find the texts that do not belong among a model's training texts, and say why."""
