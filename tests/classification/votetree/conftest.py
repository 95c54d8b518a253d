import pandas as pd
import pytest

from hf_mlvae_artree import train_artree
from tests.classification.votetree.test_fitting import TICKETS


@pytest.fixture
def train(tmp_path_factory):
    def trained(rows, columns=("text", "label"), **options):
        folder = tmp_path_factory.mktemp("model")
        classifier = train_artree(pd.DataFrame(rows, columns=list(columns)), folder, **options)
        classifier.folder = folder
        return classifier

    return trained


@pytest.fixture(scope="session")
def router(tmp_path_factory):
    folder = tmp_path_factory.mktemp("router")
    train_artree(pd.DataFrame(TICKETS, columns=["text", "label"]), folder)
    return folder
