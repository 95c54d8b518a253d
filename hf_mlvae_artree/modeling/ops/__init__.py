"""Tensor algorithms that both model families use."""
