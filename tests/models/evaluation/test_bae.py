import json

import pytest

from penward.models.errors import DatasetError
from penward.models.evaluation.bae import evaluate_bae
from penward.models.evaluation.dataset import Dataset, load_dataset
from penward.models.evaluation.draws import generator, pick
from penward.models.evaluation.profile import pad_profile
from penward.models.synthesis import SyntheticWriter


def synthetic(*counts):
    writers = {
        f"w{seed}": ([SyntheticWriter(seed).genuine(n) for n in range(count)], [])
        for seed, count in enumerate(counts)
    }
    return Dataset.of("synthetic", writers)


@pytest.mark.slow
def test_customised_sets_beat_all_features_with_about_half_as_many(shared_data):
    dataset = load_dataset(shared_data / "svc2004" / "Task2.zip").mapped(pad_profile)
    data = evaluate_bae(dataset, draws=2, baseline_draws=0, workers=1).data
    assert data["eer_percent"]["customised"] < data["eer_percent"]["all"] < 2.5
    assert 24 < data["features"]["customised"] < 35
    assert data["trials"] == {"genuine": 2 * 40 * 10, "skilled": 2 * 40 * 20, "random": 2 * 40 * 39 * 10}


def test_the_report_sets_ours_beside_the_papers_even_without_forgeries():
    report = evaluate_bae(synthetic(12, 12), draws=1, workers=1)
    data = json.loads(json.dumps(report.to_json(), allow_nan=False))
    assert set(data["eer_percent"]) == set(data["features"]) == {"all", "universal", "customised"}
    assert set(data["baselines"]["features"].values()) == {data["features"]["customised"]}
    assert data["skilled_eer_percent"]["all"] is None
    for expected in ("2.500", "2.385", "0.700", "private", "none to test", "backward selection"):
        assert expected in report.text()


def test_no_test_signature_has_a_say_in_the_sets():
    dataset = synthetic(12, 12, 12)
    references = {
        at for writer in dataset.writers for at in pick(generator(0, 0, writer), writer.genuine, 10)
    }
    stranger = SyntheticWriter(9).genuine(0)
    swapped = tuple(each if at in references else stranger for at, each in enumerate(dataset.signatures))
    before, after = (
        evaluate_bae(each, draws=1, baseline_draws=0, workers=1).data
        for each in (dataset, Dataset("swapped", swapped, dataset.writers))
    )
    assert (before["chosen"], before["features"]) == (after["chosen"], after["features"])
    assert before["eer_percent"] != after["eer_percent"]


@pytest.mark.parametrize(("counts", "message"), [((10, 3), "needs 11 genuine"), ((11, 3), "second class")])
def test_too_little_data_says_what_is_missing(counts, message):
    with pytest.raises(DatasetError, match=message):
        evaluate_bae(synthetic(*counts))
