import datetime
import io
import sys

import numpy as np
import pandas as pd
import pytest

from hf_mlvae_artree.cli.printing import print_json, use_utf8
from hf_mlvae_artree.data.json_lines import to_json


@pytest.mark.parametrize(
    "value, expected",
    [
        ({"a": [float("nan"), (-float("inf"), 1.5)]}, '{"a": [null, [null, 1.5]]}'),
        ([np.array([np.nan, 2], "float32"), np.int64(3), np.bool_(True)], "[[null, 2.0], 3, true]"),
        ([pd.NA, pd.NaT, b"ok\xff"], '[null, null, "ok\\\\xff"]'),
        ({datetime.date(2025, 3, 1): datetime.date(2025, 3, 2)}, '{"2025-03-01": "2025-03-02"}'),
        ("é \ud83d", '"é \\ud83d"'),
    ],
    ids=["infinite", "numpy", "missing and bytes", "dates", "half an emoji"],
)
def test_any_value_gives_valid_json(value, expected):
    assert to_json(value) == expected


def test_output_is_utf8_where_the_platform_would_choose_otherwise(monkeypatch):
    out = io.TextIOWrapper(io.BytesIO(), "cp1252", newline="\n", write_through=True)
    monkeypatch.setattr(sys, "stdout", out)
    monkeypatch.setattr(sys, "stderr", io.StringIO())
    use_utf8()
    print_json("好")
    assert out.buffer.getvalue() == '"好"\n'.encode()
