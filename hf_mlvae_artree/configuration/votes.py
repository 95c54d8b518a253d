"""The constants of a vote-tree, which its torch model, its NumPy runtime and its exported graph all follow."""

VOTE_TREE = "vote-tree"
NEIGHBOURS = (2, 1, -1, -2)  # the words that bear on a word's score and factors, by how far they stand after it
SNAP = 0.1  # a factor this near to 1 is 1
MOST_FACTOR = 4.0  # that a word's ancestors may give it together
MOST_SCORE = 15.0
SCALER_LIFT = 2.0  # of a word's score, for each unit by which its factors differ from 1
LONGEST_RUN = 64  # words in one tree. A longer sentence is cut into runs of this length.
PAIR_BASE = 2**24  # a pair of tokens has the key first * PAIR_BASE + second
TIE_BREAK = 2.0**-21  # a shown score grows by this share for each word below it, so that no rounding turns the tree
