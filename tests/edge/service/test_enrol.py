"""Enrolment and ageing, through the service."""

import asyncio
import json

import pytest

from penward.models.synthesis import SyntheticWriter


def as_json(signatures):
    return [signature.to_json() for signature in signatures]


def test_enrolment_refuses_what_makes_no_safe_model_and_replaces_only_when_asked(desk, ada):
    other = SyntheticWriter(2)
    references = as_json(other.genuine(seed) for seed in range(5))
    old = desk.verify(ada.genuine(0))
    assert desk.error("enrol", writer="ada", signatures=references)["code"] == "writer_exists"
    assert desk.error("enrol", writer="bo", signatures=references[:2])["code"] == "bad_references"
    assert desk.error("enrol", writer="bo", signatures=[*references, references[1]])["index"] == 5
    assert "signature 2" in desk.error("enrol", writer="bo", signatures=[references[0], {}])["message"]
    assert not desk.ask("writer", writer="bo")["enrolled"]

    assert desk.ask("enrol", writer="ada", signatures=references, replace=True)["references"] == 5
    assert desk.verify(other.genuine(9))["outcome"] == "accept"
    assert desk.verify(ada.genuine(1))["outcome"] == "reject"
    assert desk.error("confirm", decision=old["id"])["code"] == "no_ink"


@pytest.mark.worker_process
def test_others_are_served_during_an_enrolment_and_a_learner_that_dies_is_an_error(desk, ada):
    async def race():
        def ask(action, **fields):
            return desk.service.ask(action, json.dumps({"id": action, **fields}).encode(), desk.caller)

        enrolling = asyncio.create_task(ask("enrol", writer="bo", signatures=as_json(ada.references)))
        while (process := desk.service.terminal.worker._process) is None:
            await asyncio.sleep(0.001)
        verified = await ask("verify", writer="ada", signature=ada.genuine(0).to_json())
        process.kill()
        return verified, await enrolling

    verified, enrolled = desk.run(race())
    assert verified["data"]["outcome"] == "accept"
    assert enrolled["error"]["code"] == "learner_failed"


def test_a_confirmation_teaches_the_model_clears_the_lockout_and_counts_once(desk, ada):
    later = desk.verify(ada.writer.genuine(0, visit=3))
    for seed in range(5):
        desk.respond("verify", writer="ada", signature=ada.forgery(seed).to_json())
    assert desk.ask("writer", writer="ada")["locked"]
    assert desk.ask("confirm", id=later["id"])["references"] == 6
    assert not desk.ask("writer", writer="ada")["locked"]
    assert desk.error("confirm", decision=later["id"])["code"] == "already_confirmed"


def test_grossly_unlike_ink_and_replays_are_never_learned(desk, ada):
    before = desk.learned()
    assert desk.error("confirm", decision=desk.verify(ada.forgery(0))["id"])["code"] == "unlike"
    assert desk.error("confirm", decision=desk.verify(ada.references[0])["id"])["code"] == "no_ink"
    assert desk.learned() == before


def test_undoing_one_confirmation_keeps_the_later_ones(desk, new_desk, ada):
    control = new_desk("control")
    control.add()
    control.ask("confirm", decision=control.verify(ada.genuine(1))["id"])
    before = desk.learned()
    mistake, sound = (desk.verify(ada.genuine(seed))["id"] for seed in (0, 1))
    desk.ask("confirm", decision=mistake)
    desk.ask("confirm", decision=sound)

    desk.ask("confirm", decision=mistake, undo=True)
    assert desk.learned() == control.learned()
    assert desk.error("confirm", decision=mistake, undo=True)["code"] == "not_confirmed"
    desk.ask("confirm", decision=sound, undo=True)
    assert desk.learned() == before


def test_kept_ink_expires(desk, ada, monkeypatch):
    decision = desk.verify(ada.genuine(0))
    desk.pass_time(monkeypatch, 25 * 3600)
    assert desk.error("confirm", decision=decision["id"])["code"] == "no_ink"
    assert desk.store.database.value("SELECT count(*) FROM kept_ink") == 0
