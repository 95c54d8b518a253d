from benchmarks.treebank import LABELS, rows

TREES = [
    "(1 (2 (2 It) (1 (2 is) (1 n't))) (3 (3 (2 ``) (3 (4 great) (2 ''))) (2 .)))",
    "(2 (4 great) (2 (2 -LRB-) (2 (2 and\\/or) (2 -RRB-))))",
]


def test_training_has_each_labelled_phrase_once_as_it_would_be_typed():
    found = [tuple(row.values()) for row in rows(TREES, LABELS["sst2-phrases"], is_train=True)]
    assert sorted(found) == [
        ('"great"', "positive", False),
        ('"great".', "positive", False),
        ('It isn\'t "great".', "negative", True),
        ("great", "positive", False),
        ('great"', "positive", False),
        ("isn't", "negative", False),
        ("n't", "negative", False),
    ]


def test_the_other_splits_have_the_whole_sentences():
    found = [(row["text"], row["label"]) for row in rows(TREES, LABELS["sst5-phrases"], is_train=False)]
    assert found == [('It isn\'t "great".', "negative"), ("great (and/or)", "neutral")]
