"""Ageing: a model learns a signature that the caller vouches for, and can unlearn it."""

from typing import Any

import msgspec

from penward import models
from penward.edge.capture import ink
from penward.edge.protocol.errors import Denial
from penward.edge.protocol.requests import Confirm
from penward.edge.service.call import Call
from penward.edge.service.terminal import Terminal
from penward.edge.service.verifying import load
from penward.edge.service.worker import enrolment_of
from penward.edge.store.lockout import Lockout
from penward.edge.store.traces import Lesson
from penward.edge.store.writers import Writer
from penward.models.errors import UnlikeError


async def confirm(call: Call[Confirm]) -> dict[str, Any]:
    decision = call.request.id if call.request.decision is None else call.request.decision
    return _undo(call, decision) if call.request.undo else await _teach(call, decision)


async def _teach(call: Call[Confirm], decision: str | int) -> dict[str, Any]:
    terminal, store = call.terminal, call.terminal.store
    loaded = await load(terminal, _confirmable(terminal, decision)[0].name)
    writer, packed = _confirmable(terminal, decision)  # again, as a rebuild may have let others in
    enrolment = enrolment_of(loaded.model.updated(ink.unpack(packed)))
    with store.transaction():
        terminal.replica.note_lesson(writer.name, enrolment)
        terminal.replica.note_clearing(writer.name)
        store.writers.put(writer.name, enrolment)
        store.writers.set_lockout(writer, Lockout())
        store.traces.put_lesson(writer, Lesson(decision, packed, loaded.enrolment.model))
        store.traces.spend_ink(decision)
        return call.settled({"decision": decision, "confirmed": True, **enrolment.describe()})


def _confirmable(terminal: Terminal, decision: str | int) -> tuple[Writer, bytes]:
    store, hours = terminal.store, terminal.settings.confirm_hours
    if store.traces.pupil(decision) is not None:
        raise Denial("already_confirmed", f"decision {decision!r} is confirmed already")
    kept = store.traces.kept_ink(decision, since=store.now() - hours * 3600)
    if kept is None:
        raise Denial(
            "no_ink",
            f"no ink is kept for decision {decision!r}",
            f"check the id. Ink is kept for {hours:g} hours, and never for a retry or a replay",
        )
    return store.writers.with_id(kept[0]), kept[1]


def _undo(call: Call[Confirm], decision: str | int) -> dict[str, Any]:
    """Go back to the model before that lesson, and learn the later ones again."""
    store = call.terminal.store
    writer_id = store.traces.pupil(decision)
    if writer_id is None:
        raise Denial(
            "not_confirmed", f"decision {decision!r} has no recent confirmation to undo", "check the id"
        )
    writer = store.writers.with_id(writer_id)
    lessons = store.traces.lessons(writer)
    undone, *later = lessons[[str(lesson.decision) for lesson in lessons].index(str(decision)) :]
    model = models.WriterModel.from_bytes(undone.model_before)
    with store.transaction():
        store.traces.drop_lesson(decision)
        for lesson in later:
            store.traces.put_lesson(writer, msgspec.structs.replace(lesson, model_before=model.to_bytes()))
            try:
                model = model.updated(ink.unpack(lesson.ink))
            except UnlikeError:  # only the undone signature made this one look right
                store.traces.drop_lesson(lesson.decision)
        enrolment = enrolment_of(model)
        call.terminal.replica.note_lesson(writer.name, enrolment, undone=True)
        store.writers.put(writer.name, enrolment)
        return call.settled({"decision": decision, "confirmed": False, **enrolment.describe()})
