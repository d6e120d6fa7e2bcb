import pytest

import fpdetect


@pytest.fixture
def train_model(training_corpus, tmp_path):
    """A function that trains the tiny recipe with some overrides, in `tmp_path / out`."""

    def train(*overrides, out="model", **options):
        data = {"train": training_corpus / "train.jsonl", "dev": training_corpus / "dev.jsonl"}
        recipe = training_corpus / "tiny.toml"
        return fpdetect.train(recipe, out=tmp_path / out, overrides=overrides, **data | options)

    return train


@pytest.fixture
def train_arguments(training_corpus):
    """The command line that trains the tiny recipe, without `--out`."""
    data = ["--train", training_corpus / "train.jsonl", "--dev", training_corpus / "dev.jsonl"]
    return ["train", training_corpus / "tiny.toml", *data]
