"""Label and score a folder of Parquet files on a Ray cluster: python examples/ray_data.py SHARDS RESULTS

It needs the extra "ray". Ray joins the cluster that RAY_ADDRESS names, or else starts one on this machine. Each host
needs this package, and the models must be Hub ids or folders that all hosts can read.
"""

import argparse

import numpy as np
import ray

from hf_mlvae_artree import Classifier, LatentSpace


class Annotate:
    """Each worker opens the models once, and is then called with batches of rows."""

    def __init__(self, classifier: str, space: str) -> None:
        self.classifier, self.space = Classifier.from_pretrained(classifier), LatentSpace.from_pretrained(space)

    def __call__(self, rows: dict[str, np.ndarray]) -> dict[str, object]:
        texts = [text or "" for text in rows["text"]]
        screened = self.space.screen(texts)
        return rows | {
            "predicted_label": self.classifier.predict(texts),
            "unusual_score": [result.score for result in screened],
            "unusual": [result.unusual for result in screened],
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shards", help='Parquet files with a column "text"')
    parser.add_argument("results", help="a new folder. Its rows are in no set order, so keep an id among your columns.")
    parser.add_argument("--classifier", required=True, metavar="MODEL")
    parser.add_argument("--space", required=True, metavar="MODEL", help="an ml-VAE")
    parser.add_argument("--workers", type=int, default=2)
    arguments = parser.parse_args()
    annotated = ray.data.read_parquet(arguments.shards).map_batches(
        Annotate,
        fn_constructor_args=(arguments.classifier, arguments.space),
        compute=ray.data.ActorPoolStrategy(size=arguments.workers),
        batch_size=256,
    )
    annotated.write_parquet(arguments.results, mode="error")


if __name__ == "__main__":
    main()
