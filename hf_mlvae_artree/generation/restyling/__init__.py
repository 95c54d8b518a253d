"""Move a text toward a style by the smallest change: a judge says where, and a language model says what fits."""
