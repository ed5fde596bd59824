"""The field protocols, with a model so plain that every figure can be foreseen."""

import os
import subprocess
import sys
from dataclasses import dataclass
from typing import ClassVar

import pytest

from penward.models import EnrolmentError, Signature, UnlikeError, Verdict
from penward.models.errors import DatasetError
from penward.models.evaluation.dataset import Dataset
from penward.models.evaluation.draws import draw_enrolments
from penward.models.evaluation.field import evaluate_field
from penward.models.evaluation.parallel import map_jobs


def lines(widths):
    return [Signature([0, 1], [0, width], [0, 0], [True, True]) for width in widths]


def dataset_of(**writers):
    return Dataset.of("lines", {name: tuple(map(lines, both)) for name, both in writers.items()})


@dataclass
class NearestWidth:
    """Knows a writer by the widths of their lines."""

    references: list
    kernels: ClassVar = {"width": 2.0}
    features: ClassVar = ["WidT"]

    def verify(self, signature, level="standard"):
        threshold = {"convenient": 0.1, "standard": 0.4, "strict": 0.9}[level]
        if not signature.width_mm:
            return Verdict("retry", 0, threshold)
        score = 1 / (1 + min(abs(signature.width_mm - each.width_mm) for each in self.references))
        return Verdict("accept" if score >= threshold else "reject", score, threshold)

    def updated(self, signature):
        if self.verify(signature).score < 0.05:
            raise UnlikeError("too far")
        return NearestWidth([*self.references, signature])


SVC_SHAPED = dataset_of(**{f"w{n}": ([100 * n] * 20, [100 * n + 5] * 20) for n in range(1, 26)})


def run(dataset, protocol="later-visit", enrol=NearestWidth, **options):
    return evaluate_field(dataset, protocol, enrol, draws=1, workers=1, **options)


def of_kind(enrolment, kind):
    return [trial.signature for trial in enrolment.trials if trial.kind == kind]


def test_later_visit_enrols_on_the_first_visit_and_tests_on_the_second():
    for enrolment in draw_enrolments(SVC_SHAPED, "later-visit", draws=2):
        writer = SVC_SHAPED.writers[int(enrolment.writer[1:]) - 1]
        assert len({*enrolment.references} & {*writer.genuine[:10]}) == 5
        assert of_kind(enrolment, "genuine") == list(writer.genuine[10:])
        assert sorted(of_kind(enrolment, "skilled")) == list(writer.forgeries)
        forgers = [w for w in SVC_SHAPED.writers if {*w.genuine} & {*of_kind(enrolment, "random")}]
        assert len(forgers) == 20
        assert writer not in forgers


def test_any_visit_tests_on_the_other_fifteen():
    enrolment = draw_enrolments(SVC_SHAPED, "any-visit", draws=1)[0]
    assert sorted([*enrolment.references, *of_kind(enrolment, "genuine")]) == list(range(20))


def test_ageing_puts_two_skilled_forgeries_before_each_genuine():
    trials = draw_enrolments(SVC_SHAPED, "ageing", draws=1)[0].trials
    assert [each.kind for each in trials if each.kind != "random"] == ["skilled", "skilled", "genuine"] * 10


def test_draws_differ_by_seed_and_are_the_same_in_a_fold():
    def references(dataset, seed):
        return [e.references for e in draw_enrolments(dataset, "any-visit", seed=seed) if e.writer == "w9"]

    assert references(SVC_SHAPED, 0) == references(SVC_SHAPED.only(SVC_SHAPED.writers[7:12]), 0)
    assert len({*references(SVC_SHAPED, 0), *references(SVC_SHAPED, 1)}) == 20


def test_each_level_is_counted_and_a_genuine_retry_is_a_rejection():
    report = run(dataset_of(ann=([50] * 5 + [50, 50, 51, 53, 0], [51, 52, 58, 90])))
    errors = {
        level: [rate["errors"] for rate in rates.values()] for level, rates in report.data["levels"].items()
    }
    assert errors == {"convenient": [1, 3], "standard": [2, 1], "strict": [3, 0]}
    assert report.data["retries"]["genuine"] == 1
    assert report.data["eer_percent"] == {"skilled": pytest.approx(40), "random": None}
    assert report.data["chosen"] == {"ann": {"kernels": {"width": 1}, "features": {"WidT": 1}}}


def test_ageing_learns_each_genuine_after_scoring_it_and_never_a_forgery():
    drifting = dataset_of(ann=([50] * 6 + [53, 54, 55, 56, 57, 500], [45] * 12))
    fixed, aged = (run(drifting, protocol).data for protocol in ("later-visit", "ageing"))
    assert fixed["levels"]["standard"]["genuine_refused"]["errors"] == 6
    assert [rate["errors"] for rate in aged["levels"]["standard"].values()] == [2, 0]
    assert aged["confirmations_refused"] == 1


def test_writers_left_out_or_refused_are_named():
    def enrol(references):
        if references[0].width_mm < 5:
            raise EnrolmentError("too simple")
        return NearestWidth(references)

    text = run(
        dataset_of(ann=([50] * 8, []), bo=([80] * 5, []), **{"c\x1by": ([1] * 8, [])}), enrol=enrol
    ).text()
    assert "fewer than 6 genuine signatures: 1 (bo)" in text
    assert "Enrolments refused: 1 of 2" in text
    assert "Refused, c?y: too simple" in text


@pytest.mark.parametrize(
    ("dataset", "message"),
    [
        (dataset_of(ann=([50] * 4, [60])), "needs 6 genuine .* more than 4.*--references"),
        (dataset_of(ann=([50] * 9, [])), "needs forgeries .* ann/forgeries/, or a second writer"),
    ],
)
def test_too_little_data_says_what_is_missing(dataset, message):
    with pytest.raises(DatasetError, match=message):
        run(dataset)


@pytest.mark.filterwarnings("ignore:.*use of fork")
def test_jobs_run_in_other_processes_and_come_back_in_order():
    results = map_jobs(lambda job: (job * job, os.getpid()), range(9), workers=2)
    assert [square for square, _ in results] == [job * job for job in range(9)]
    assert os.getpid() not in [pid for _, pid in results[1:]]


def test_workers_end_when_their_parent_is_killed():
    script = (
        "import os, time; from penward.models.evaluation.parallel import map_jobs; parent = os.getpid(); "
        "map_jobs(lambda job: job and (os.getppid() == parent and os.kill(parent, 9), time.sleep(100)), "
        "range(4), workers=2)"
    )
    # This returns only once every worker has let go of the pipe.
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60).returncode == -9
