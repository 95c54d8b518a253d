"""The models written the obvious way, from their saved weights: the twins that tests check and benchmarks race."""
