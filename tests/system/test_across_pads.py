from benchmarks.pad_agreement import trials
from tests.models.svc import svc_writers


def test_a_writer_enrolled_on_any_pad_gets_the_outcomes_of_files_on_every_other(shared_data):
    writer = svc_writers(shared_data)[1]
    clear = [trial for trial in trials(writer[:5], writer[5:]) if trial.is_clear]
    assert len({(trial.enrolled_on, trial.verified_on) for trial in clear}) == 20
    assert {trial.from_files.outcome for trial in clear} == {"accept", "reject"}
    assert [trial for trial in clear if not trial.agrees] == []
