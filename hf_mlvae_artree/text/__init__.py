"""Tokenizers, sentence ends, words and length limits."""
