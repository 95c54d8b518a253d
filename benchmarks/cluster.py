"""Run examples/ray_data.py on a local cluster of two workers, and compare its rows with those of one process."""

import os
import runpy
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import ray

from hf_mlvae_artree import Classifier, LatentSpace

from .corpora import columns, print_header, print_row
from .runs import Bench, main

EXAMPLE = Path(__file__).parent.parent / "examples" / "ray_data.py"
ROWS, SHARDS, WORKERS = 1000, 4, 2


def compare(bench: Bench) -> None:
    texts = ["", *columns(bench.data / "sst2-phrases", "test")[0][: ROWS - 1]]
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    ray.init(address="local", num_cpus=WORKERS + 2, include_dashboard=False)  # reading and writing take one each
    with tempfile.TemporaryDirectory() as folder:
        (shards := Path(folder, "shards")).mkdir()
        for shard in range(SHARDS):
            pd.DataFrame({"id": range(ROWS), "text": texts})[shard::SHARDS].to_parquet(shards / f"{shard}.parquet")
        models = ["--classifier", "sentiment-votes", "--space", "abstracts", "--workers", str(WORKERS)]
        with patch.object(sys, "argv", ["", str(shards), f"{folder}/results", *models]):
            runpy.run_path(str(EXAMPLE), run_name="__main__")
        rows = pd.read_parquet(f"{folder}/results").sort_values("id")
    labels = [label or "" for label in Classifier.from_pretrained("sentiment-votes").predict(texts)]
    scores = LatentSpace.from_pretrained("abstracts").score(texts).numpy()
    print_header("Rows", "With the label of one process", "Largest gap between the scores")
    gap = np.abs(rows["unusual_score"] - scores).max()
    print_row(len(rows), (rows["predicted_label"].fillna("") == labels).sum(), f"{gap:.1e}")


if __name__ == "__main__":
    main(__doc__, {"compare": compare})
