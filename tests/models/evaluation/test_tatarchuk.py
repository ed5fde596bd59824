import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from penward.models import enrol
from penward.models.errors import DatasetError
from penward.models.evaluation import tatarchuk
from penward.models.evaluation.dataset import Dataset, DatasetWriter, load_dataset
from penward.models.evaluation.distances import Distances, pairs
from penward.models.evaluation.kernel_trials import run_draw, split
from penward.models.evaluation.tatarchuk import evaluate_tatarchuk
from penward.models.kernels import KERNELS, describe
from penward.models.synthesis import SyntheticWriter


@pytest.fixture(scope="module")
def synthetic():
    writers = {f"w{seed}": SyntheticWriter(seed) for seed in range(4)}
    return Dataset.of(
        "synthetic",
        {
            name: ([writer.genuine(n) for n in range(7)], [writer.imitation(n) for n in range(7)])
            for name, writer in writers.items()
        },
    )


def test_the_split_has_the_papers_numbers_and_tests_no_training_signature():
    numbers = np.arange(1600).reshape(40, 2, 20).tolist()
    writers = [
        DatasetWriter(f"U{at}", tuple(own), tuple(forged), 10) for at, (own, forged) in enumerate(numbers)
    ]
    training, enrolments = split(writers, seed=0, draw=0)
    assert len(set(training)) == 400
    assert training != split(writers, seed=0, draw=1)[0]
    for at, (writer, enrolment) in enumerate(zip(writers, enrolments, strict=True)):
        assert enrolment.references == tuple(training[10 * at : 10 * at + 5])
        assert set(training[10 * at + 5 : 10 * at + 10]) < set(writer.forgeries)
        assert Counter(kind for _, kind in enrolment.trials) == {"genuine": 15, "skilled": 15, "random": 39}
        assert set(training).isdisjoint(index for index, _ in enrolment.trials)
        strangers = [divmod(index, 40) for index, kind in enrolment.trials if kind == "random"]
        assert {other for other, number in strangers if number < 20} == set(range(40)) - {at}


def test_nothing_that_is_trained_depends_on_the_test_signatures(synthetic):
    training, enrolments = split(synthetic.writers, seed=0, draw=0)
    real = dict(enumerate(synthetic.signatures))
    swapped = {index: real[index if index in training else 0] for index in real}
    first, second = (
        run_draw(Distances(each, [KERNELS["K7"], KERNELS["K16"]]), training, enrolments, workers=1)
        for each in (real, swapped)
    )
    for one, other in zip(first, second, strict=True):
        assert one.thresholds == other.thresholds
        for way, machine in one.machines.items():
            np.testing.assert_array_equal(machine.weights, other.machines[way].weights)
            np.testing.assert_array_equal(machine.coefficients, other.machines[way].coefficients)
            assert (one.decisions[way] != other.decisions[way]).any()


def test_each_distance_is_measured_once_and_only_if_wanted(synthetic):
    calls, kernel = [], KERNELS["K1"]
    counted = replace(kernel, distance=lambda a, b: calls.append(1) or kernel.distance(a, b))
    distances = Distances(dict(enumerate(synthetic.signatures[:9])), [counted])
    for wanted in (pairs([4, 5], [1, 2]), pairs([0, 1, 2], [4, 5]), pairs([0], [5])):
        distances.measure([wanted], progress=None, workers=1)
    assert len(calls) == 6
    described = [describe(signature, [kernel])["K1"] for signature in synthetic.signatures[:9]]
    expected = [[kernel.distance(described[a], described[b]) for b in (2, 0)] for a in (5, 4)]
    np.testing.assert_allclose(distances.of(0, pairs([5, 4], [2, 0])), expected, rtol=1e-5)
    with pytest.raises(LookupError):
        distances.of(0, pairs([7], [8]))


@pytest.mark.slow
def test_real_signatures_give_table_2_with_fusion_ahead_of_the_weak_kernels(shared_data):
    report = evaluate_tatarchuk(load_dataset(shared_data / "svc2004" / "Sample.zip"), draws=1, workers=1)
    data = json.loads(json.dumps(report.to_json(), allow_nan=False))
    errors = data["error_percent"]
    assert list(errors) == [*KERNELS, "plain", "selective"]
    assert data["trials"] == 5 * (15 + 15 + 4)
    assert errors["selective"] == pytest.approx(100 * data["selective_errors_by_draw"][0] / data["trials"])
    assert max(errors["plain"], errors["selective"]) < min(8, errors["K13"], errors["K14"])
    assert sum(data["heaviest_for_writers"].values()) == 5
    assert [max(own.values()) for own in report.pictures["kernels"].shares.values()] == [1] * 5
    row = next(row for row in report.text().splitlines() if row.startswith("Selective fusion"))
    assert row.split()[2:4] == ["0.254", f"{errors['selective']:.3f}"]


def test_a_terminals_model_takes_the_same_trials_with_the_same_forgeries(synthetic):
    report = evaluate_tatarchuk(synthetic.only(synthetic.writers[:2]), enrol=enrol, draws=1, workers=1)
    rates = report.data["rates"]
    assert rates["terminal"]["trials"] == rates["selective"]["trials"]
    assert rates["terminal"]["errors"] <= 1


def test_a_channel_that_one_signature_lacks_is_used_for_none(synthetic):
    first, *rest = synthetic.signatures
    mixed = replace(synthetic, signatures=(first.replace(pressure=None), *rest)).only(synthetic.writers[:2])
    report = evaluate_tatarchuk(mixed, draws=1, workers=1)
    errors = report.data["error_percent"]
    assert list(errors)[:5] == ["K1", "K2", "K7", "K8", "K13"]
    assert errors["K15"] == pytest.approx(100 * 2 / 5)  # even ink tells nothing, so it refuses the genuine
    assert "K3, K4, K5, K6, K9, K10, K11, K12" in report.notes[-1]


def test_many_writers_run_in_groups(synthetic, monkeypatch):
    monkeypatch.setattr(tatarchuk, "MAX_GROUP", 3)
    report = evaluate_tatarchuk(synthetic, draws=1, workers=1)
    assert report.data["trials"] == 4 * (2 + 2 + 1)
    assert "2 groups" in report.notes[-1]


def test_too_few_forgeries_say_what_is_missing(synthetic):
    few = synthetic.only(replace(writer, forgeries=writer.forgeries[:5]) for writer in synthetic.writers)
    with pytest.raises(DatasetError, match="two writers with 6 genuine signatures and 6 forgeries"):
        evaluate_tatarchuk(few)


def test_a_signature_with_no_ink_is_traced_to_its_writer(synthetic):
    *rest, last = synthetic.signatures
    with pytest.raises(DatasetError, match="w3 has no ink"):
        evaluate_tatarchuk(replace(synthetic, signatures=(*rest, last.replace(contact=0 * last.t))))
