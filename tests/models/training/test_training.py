from dataclasses import replace

import numpy as np
import pytest

from penward.models.evaluation.dataset import Dataset
from penward.models.evaluation.folds import FOLDS, held_out
from penward.models.evaluation.profile import checksum
from penward.models.evaluation.protocols import run_protocol
from penward.models.kernels.neural.network import OUTPUT_STEP
from penward.models.synthesis import SyntheticWriter
from penward.models.training.calibration import calibrate, gather
from penward.models.verifier.weights import Calibration, shipped
from tests.models.svc import svc_writers


def synthetic(count):
    hands = {f"w{seed}": SyntheticWriter(seed) for seed in range(count)}
    return Dataset.of(
        "synthetic",
        {
            name: ([hand.genuine(n, n // 5) for n in range(10)], [hand.imitation(n) for n in range(5)])
            for name, hand in hands.items()
        },
    )


def test_the_exported_network_equals_the_one_that_was_trained():
    torch = pytest.importorskip("torch", reason="training needs the train extra")
    from penward.models.training.network import Trainee

    torch.manual_seed(0)
    trainee, rng = Trainee(5), np.random.default_rng(0)
    batch = [rng.normal(size=(5, frames)).astype(np.float32) for frames in (4, 90, 22)]
    outputs, spans = trainee(batch)
    for functions, (start, stop) in zip(batch, spans, strict=True):
        expected = 128 + outputs[start:stop].detach().numpy().T / OUTPUT_STEP
        assert trainee.exported().forward(functions) == pytest.approx(expected, abs=0.6)


def test_training_is_seeded_and_moves_the_weights():
    pytest.importorskip("torch", reason="training needs the train extra")
    from penward.models.training.learning import train_network
    from penward.models.training.writers import Hand

    dataset = synthetic(4)
    hands = [Hand.of(dataset, writer) for writer in dataset.writers]
    first, again, longer = (train_network(hands, "L2", [0], steps).stem for steps in (3, 3, 5))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, longer)


def test_calibration_lets_in_the_stated_shares_for_every_kind_of_model():
    rng, count = np.random.default_rng(0), 20_000
    nearer = {"one visit": 0, "two visits": 0, "few": 0.04, "thinned": 0.03, "updated": 0.08, "features": 0}
    trials = {
        (name, kind): rng.normal(mean - by, 0.1, count).tolist()
        for name, by in nearer.items()
        for kind, mean in (("genuine", -0.17), ("skilled", 0.17))
    }
    trials |= {("slowness", kind): rng.normal(0, 0.2, count).tolist() for kind in ("genuine", "skilled")}
    calibration = calibrate([trials])
    assert calibration.updated == pytest.approx(0.04, abs=0.005)
    assert calibration.score(0) == pytest.approx(0.5, abs=0.02)
    for name, references, thinned in (("one visit", 5, False), ("few", 3, False), ("thinned", 5, True)):
        forged = rng.normal(0.17 - nearer[name], 0.1, count) + calibration.offset(references, False, thinned)
        for rate in (0.005, 0.03, 0.1):
            assert np.mean(forged <= calibration.limit(rate)) == pytest.approx(rate, rel=0.3)


def test_weights_that_have_no_thresholds_yet_can_be_calibrated():
    calibration = calibrate([gather(synthetic(1), replace(shipped(), calibration=Calibration()))])
    assert -1 < calibration.limit(0.005) < calibration.limit(0.1) < calibration.unlike < 1


def test_every_writer_is_held_out_once():
    dataset = synthetic(7)
    names = [writer.name for fold in range(FOLDS) for writer in held_out(dataset, fold).writers]
    assert sorted(names) == [writer.name for writer in dataset.writers]


def test_evaluation_names_the_writers_that_the_weights_have_seen(shared_data):
    seen, new = svc_writers(shared_data)[0], [SyntheticWriter(0).genuine(n) for n in range(6)]
    assert checksum(seen[0]) == checksum(seen[0].replace(pressure=None, t=seen[0].t + 5))
    report = run_protocol(Dataset.of("two", {"seen": (seen[:6], []), "new": (new, [])}), "any-visit", draws=1)
    assert report.data["trained_on"] == ["seen"]
    assert any("trained on 1 of these 2" in note for note in report.notes)
