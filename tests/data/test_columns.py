import pytest

from hf_mlvae_artree.data.source import Source
from hf_mlvae_artree.text.fields import join_fields

TABLE = 'Title,Body,"Why, then?"\nLate,,Rain\n,It broke,\n'


@pytest.mark.parametrize(
    "column, fields, texts",
    [
        ("title, body", ("Title", "Body"), [["Late", ""], ["", "It broke"]]),
        (["why, then?", "title"], ("Why, then?", "Title"), [["Rain", "Late"], ["", ""]]),
        ("why, then?", (), [["Rain"], [""]]),
    ],
)
def test_several_columns_become_the_fields_of_one_text(write, column, fields, texts):
    source = Source(write("a.csv", TABLE), column)
    assert (source.fields, [row.texts["text"] for row in source.rows("train")]) == (fields, [*map(join_fields, texts)])


def test_fields_must_exist_and_take_no_second_text(write):
    with pytest.raises(ValueError, match="no column 'note'"):
        list(Source(write("a.csv", TABLE), "title,note").rows("train"))
    with pytest.raises(ValueError, match="--pair-column needs one"):
        list(Source(write("a.csv", TABLE), "title,body", pair_column="body").rows("train"))
