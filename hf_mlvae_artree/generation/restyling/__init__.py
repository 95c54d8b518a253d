"""Move a text along an attribute by the smallest change: a beam search over edits of each sentence."""
