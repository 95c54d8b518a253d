from hf_mlvae_artree.configuration.names import MULTI, REGRESSION, SINGLE
from hf_mlvae_artree.data.columns import Columns
from hf_mlvae_artree.data.labels import Labels
from hf_mlvae_artree.data.summary import describe_columns, describe_labels


def test_each_column_is_named_with_its_role():
    columns = Columns({"text": "a,b"}, ("Mood",), ("a", "b"))
    assert describe_columns(columns) == "text from 'a' and 'b', label from 'Mood'"


def test_each_task_has_its_counts():
    several = describe_labels(Labels(MULTI, ("a", "b")), [[1, 1], [0, 1], None])
    assert several == {"Task": "multi-label", "Labels": "2 in all: 'b' 2, 'a' 1"}
    assert describe_labels(Labels(REGRESSION, ("value",)), [0.5, 4.0])["Labels"] == "numbers from 0.5 to 4"


def test_of_very_many_labels_only_the_commonest_and_the_rarest_are_shown():
    def described(count):
        return describe_labels(Labels(SINGLE, tuple(f"c{n}" for n in range(count))), [*range(count)] * 2)["Labels"]

    assert all(f"'c{n}' 2" in described(77) for n in (0, 40, 76))
    assert "880 more" in described(900) and len(described(900).splitlines()) < 5
