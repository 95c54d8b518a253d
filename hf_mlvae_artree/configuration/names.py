"""The tasks, and the kinds of classifier that a user can choose."""

ENCODERS = ("ar-tree", "tfidf-tree", "gumbel-tree", "self-attentive", "bilstm", "cnn", "ar-forest", "vote-tree")
POLICIES = ("evidence", "phrase-evidence", "attention", "reinforce-macro", "reinforce-micro", "gumbel")

FORMAT_VERSION = 5  # the newest of a saved model. One that needs nothing new is still saved as 1.

SINGLE, MULTI, REGRESSION = "single_label_classification", "multi_label_classification", "regression"
TASKS = {"single-label": SINGLE, "multi-label": MULTI, "regression": REGRESSION}
