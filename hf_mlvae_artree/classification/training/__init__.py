"""The recipe of `artree train`."""
