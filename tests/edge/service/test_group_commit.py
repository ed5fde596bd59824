"""Decisions that are ready together share a commit, and every rule holds as if they had come in turn."""

import asyncio
import json
import sqlite3
from contextlib import closing

from penward.edge.protocol.errors import Fault
from penward.edge.service import signing
from penward.edge.store.lockout import FREE_REJECTS


def verifying(desk, number, writer, signature):
    payload = json.dumps({"id": number, "writer": writer, "signature": signature.to_json()})
    return desk.service.ask("verify", payload.encode(), desk.caller)


def together(desk, *asked):
    async def gathered():
        return await asyncio.gather(*asked)

    return desk.run(gathered())


def ends(responses):
    return [each["data"]["outcome"] if "data" in each else each["error"]["code"] for each in responses]


def three_customers(desk, ada):
    for name in "abc":
        desk.add(name)
    return [verifying(desk, number, name, ada.genuine(0)) for number, name in enumerate("abc")]


def test_all_are_on_disk_before_the_first_is_told(desk, ada):
    on_disk = []

    def count(_decision):
        with closing(sqlite3.connect(desk.store.database.path)) as other:
            on_disk.extend(other.execute("SELECT count(*) FROM journal").fetchone())

    desk.service.terminal.recorded.listen(count)
    responses = together(desk, *three_customers(desk, ada))
    assert [(each["data"]["seq"], each["data"]["writer"]) for each in responses] == [*enumerate("abc", 1)]
    assert on_disk == [3, 3, 3]


def test_one_that_cannot_be_written_fails_alone_and_leaves_no_gap(desk, ada, monkeypatch):
    def record(call, *fields, record=signing.record, **more):
        data = record(call, *fields, **more)
        if call.request.writer == "b":
            raise Fault("store_failed", "no room")
        return data

    monkeypatch.setattr(signing, "record", record)
    assert ends(together(desk, *three_customers(desk, ada))) == ["accept", "store_failed", "accept"]
    assert [(each["seq"], each["writer"]) for each in desk.ask("history")["decisions"]] == [
        (1, "a"),
        (2, "c"),
    ]


def test_a_copy_sent_beside_its_original_is_a_replay(desk, ada):
    responses = together(desk, *(verifying(desk, number, "ada", ada.genuine(0)) for number in range(2)))
    assert [each["data"]["reason"] for each in responses] == [None, "replay"]


def test_tries_sent_at_once_get_no_more_chances_than_in_turn(desk, ada):
    tries = (verifying(desk, number, "ada", ada.forgery(number)) for number in range(FREE_REJECTS + 3))
    assert ends(together(desk, *tries)) == ["reject"] * FREE_REJECTS + ["locked"] * 3


def test_a_writer_who_is_erased_between_the_verdict_and_the_commit_gets_no_decision(desk, ada):
    erasing = desk.service.ask("erase", b'{"id": "e", "writer": "ada"}', desk.caller)
    verified, erased = together(desk, verifying(desk, 1, "ada", ada.genuine(0)), erasing)
    assert (verified["error"]["code"], erased["status"]) == ("unknown_writer", "ok")
    assert not desk.ask("history")["decisions"]
