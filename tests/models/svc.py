"""SVC2004's signatures, read once for the tests of the rules about ink."""

from functools import cache

from penward.models.evaluation.dataset import load_dataset


@cache
def svc_writers(shared_data):
    """For each of the 45 writers: ten genuine signatures, ten from a later visit, then twenty forgeries."""
    return [
        [dataset.signatures[index] for index in writer.genuine + writer.forgeries]
        for dataset in (load_dataset(shared_data / "svc2004" / name) for name in ("Task2.zip", "Sample.zip"))
        for writer in dataset.writers
    ]
