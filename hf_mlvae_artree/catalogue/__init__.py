"""Names and plain tables. Nothing here imports torch or transformers, so every part can read them at once."""
