"""Verdicts, replays, lockouts and proofs, through the service."""

import json

import numpy as np
import pytest
from msgspec.structs import replace

from penward.edge.client import Refusal, check_decision
from penward.edge.store.lockout import Lockout
from penward.models import Signature, WriterModel
from penward.models.verifier.template import Template

DOT = Signature(t=[0, 0.01, 0.02], x=[5, 5, 5], y=[5, 5, 5], contact=[1, 1, 0])


def reject(desk, ada, count, first=0):
    for seed in range(first, first + count):
        assert desk.verify(ada.forgery(seed))["outcome"] == "reject"


def test_decisions_are_numbered_and_carry_the_librarys_score(desk, ada):
    signatures = [ada.genuine(0), ada.forgery(0)]
    decisions = [desk.verify(signature, context="receipt 7") for signature in signatures]
    assert [(d["seq"], d["outcome"], d["context"]) for d in decisions] == [
        (1, "accept", "receipt 7"),
        (2, "reject", "receipt 7"),
    ]
    assert [d["score"] for d in decisions] == pytest.approx(
        [ada.model.verify(signature).score for signature in signatures], abs=1e-5
    )
    assert desk.ask("history")["decisions"] == decisions


def test_a_request_can_raise_the_level_but_not_lower_it(desk, ada):
    levels = ("convenient", "standard", "strict")
    lax, usual, strict = (desk.verify(ada.genuine(n), level=lvl)["threshold"] for n, lvl in enumerate(levels))
    assert lax == usual < strict


def test_a_copy_of_a_reference_or_of_a_recent_signature_is_a_replay_even_after_a_restart(desk, ada):
    assert desk.verify(ada.genuine(0))["outcome"] == "accept"
    desk.restart()
    jitter = np.random.default_rng(0).normal
    for original in (ada.references[2], ada.genuine(0)):
        copy = original.replace(x=original.x * 1.3 + 20, y=original.y * 1.3 + jitter(0, 0.05, len(original)))
        decision = desk.verify(copy)
        assert (decision["outcome"], decision["reason"]) == ("reject", "replay")


def test_a_retry_gives_no_score_and_does_not_count(desk, ada):
    reject(desk, ada, 4)
    for _ in range(3):
        decision = desk.verify(DOT)
        assert (decision["outcome"], decision["score"]) == ("retry", None)
    assert desk.verify(ada.genuine(0))["outcome"] == "accept"


def test_five_rejects_lock_even_the_writer_out_and_a_restart_does_not_help(desk, ada):
    reject(desk, ada, 5)
    desk.restart()
    error = desk.error("verify", writer="ada", signature=ada.genuine(0).to_json())
    assert error["code"] == "locked"
    assert 20 < error["retry_after_s"] <= 30
    assert desk.error("verify", writer="ada")["code"] == "locked"  # before the pad is even looked for
    assert desk.ask("writer", writer="ada")["locked"]
    desk.ask("unlock", writer="ada")
    assert desk.verify(ada.genuine(0))["outcome"] == "accept"


def test_a_reboot_does_not_shorten_the_wait(desk, ada, monkeypatch):
    reject(desk, ada, 5)
    with desk.store.transaction():
        desk.store.database.rows("UPDATE secrets SET name = name")
    desk.store.database.rows("UPDATE clock SET boot = 'an earlier boot'")
    monkeypatch.setattr("time.clock_gettime", lambda _: 2.0)  # two seconds into the new one
    desk.restart()
    assert 20 < desk.ask("writer", writer="ada")["retry_after_s"] <= 28


def test_the_wait_ends_and_the_next_reject_doubles_it(desk, ada, monkeypatch):
    reject(desk, ada, 5)
    desk.pass_time(monkeypatch, 31)
    reject(desk, ada, 1, first=5)
    assert 50 < desk.ask("writer", writer="ada")["retry_after_s"] <= 60


def test_an_accept_clears_the_count(desk, ada):
    reject(desk, ada, 4)
    desk.verify(ada.genuine(0))
    reject(desk, ada, 4, first=4)
    assert not desk.ask("writer", writer="ada")["locked"]


def test_the_wait_doubles_to_a_quarter_of_an_hour_and_the_fiftieth_reject_is_final():
    lockout, waits = Lockout(), []
    for _ in range(50):
        lockout = lockout.after_reject(now=1000)
        waits.append(lockout.retry_after_s(1000))
    assert waits == [0] * 4 + [30, 60, 120, 240, 480] + [900] * 40 + [None]
    assert lockout.locked(now=1e12)


def test_the_proof_covers_every_field(desk, ada):
    decision = desk.verify(ada.forgery(0), context='a "receipt"\n№ 7')
    key = desk.ask("status")["public_key"]
    assert check_decision(json.dumps(decision), key).outcome == "reject"
    changes = {
        **{name: decision[name] + "0" for name in ("id", "epoch", "terminal", "writer", "context", "time")},
        **{"seq": 2, "source": "pad", "outcome": "accept", "reason": None},
        **{"score": decision["score"] + 1e-9, "threshold": 0.0, "time_trusted": not decision["time_trusted"]},
        "ed25519": "00" * 64,
    }
    assert changes.keys() <= decision.keys()
    for name, value in changes.items():
        with pytest.raises(Refusal, match="altered"):
            check_decision(decision | {name: value}, key)


@pytest.mark.worker_process
def test_a_model_built_by_other_weights_is_rebuilt_once_and_by_the_worker(new_desk, ada, monkeypatch):
    template = Template.from_bytes(ada.enrolment.model)
    desk, jobs = new_desk(), []
    desk.add(stored=replace(ada.enrolment, model=replace(template, weights="other").to_bytes()))
    run = desk.service.terminal.worker.run
    monkeypatch.setattr(desk.service.terminal.worker, "run", lambda job: jobs.append(job) or run(job))
    monkeypatch.setattr(WriterModel, "rebuilt", None)  # in this process
    desk.ask("confirm", decision=desk.teach(ada.genuine(0)), undo=True)
    assert desk.verify(ada.genuine(1))["outcome"] == "accept"
    assert 1 <= len(jobs) <= 2  # an undo drops the cached model, which held the signature
