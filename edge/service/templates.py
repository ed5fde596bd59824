"""From a writer's record to their model of today: the enrolment's, with the updates and forgeries that stand.

Each terminal works this out for itself, so the fleet sends only single references. What needs the solver is
done by the worker, and the result is cached in the store.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import msgspec

from penward import models
from penward.edge.protocol.errors import Denial, Mistake, Refusal
from penward.edge.protocol.requests import FEWEST_REFERENCES, MOST_REFERENCES
from penward.edge.service.terminal import Terminal
from penward.edge.service.worker import Enrolling, Ink, Rebuilding, as_json, stored_form
from penward.edge.store.record import UNJUDGED, Mark, Record, Window, fingerprint
from penward.edge.store.writers import StoredModel, Writer
from penward.models.errors import UnlikeError
from penward.models.verdict import MOST_SELF_TAUGHT, TemplateUpdate

if TYPE_CHECKING:  # a NamedTuple evaluates its annotations, and `models.WriterModel` would load numba
    from penward.models import WriterModel

MOST_CAPTURES = 5  # that a gathered model is built from; any others are its updates


class _Cached(msgspec.Struct, array_like=True):
    solved: bytes  # the fingerprint of what the solver was given
    inputs: bytes  # and of all that the model was made from
    stored: StoredModel
    own_updates: list[TemplateUpdate]  # those that release 0.1.0 left inside the enrolment's model
    measures: bytes = b""


class Loaded(NamedTuple):
    writer: Writer
    model: WriterModel
    updates: list[TemplateUpdate]  # all that stand, of which the model may use fewer
    cached: _Cached

    @property
    def stored(self) -> StoredModel:
        return self.cached.stored


class Attempt(NamedTuple):
    stored: StoredModel | None  # None if too few signatures are left without the outliers
    outliers: list[int]


async def build(terminal: Terminal, references: list[Ink], forgeries: Sequence[Ink] = ()) -> Attempt:
    try:
        built = await terminal.worker.run(Enrolling(references, list(forgeries)))
    except Refusal as refusal:
        if "outliers" not in refusal.details:
            raise
        return Attempt(None, refusal.details["outliers"])
    return Attempt(built.stored, built.outliers)


async def complete_if_due(terminal: Terminal, name: str) -> None:
    """Captures that were confirmed at several terminals become a model at the first that is asked."""
    writer = terminal.store.writers.find(name)
    # A till asks before every sale, and must not wait for the worker each time.
    if writer and not writer.record.model and fingerprint(_vouched(writer.record)) not in terminal.unfit:
        with suppress(Refusal):
            await _enrol_from_captures(terminal, writer)


async def load(terminal: Terminal, name: str, earlier: Loaded | None = None) -> Loaded:
    """The model of the record as it stands on return, whatever changed while this waited."""
    while True:
        writer = terminal.known(name)
        refuse_conflict(writer)
        if not writer.record.model:
            await _enrol_from_captures(terminal, writer)
        elif earlier and earlier.cached.inputs == _fingerprints(writer.record)[1]:
            return earlier._replace(writer=writer)
        elif loaded := await _derive(terminal, writer):
            return loaded


def keep(terminal: Terminal, loaded: Loaded) -> None:
    """In the transaction of a decision: store what verifying measured, for the writer's next visit."""
    if (measures := loaded.model.measures()) != loaded.cached.measures:
        _cache(terminal, loaded.writer, msgspec.structs.replace(loaded.cached, measures=measures))


def refuse_conflict(writer: Writer) -> None:
    if writer.record.rivals:
        advice = "enrol them again with --replace, or erase the name"
        raise Denial("conflict", f"{writer.name!r} was enrolled separately on several terminals", advice)


def describe(terminal: Terminal, writer: Writer) -> dict[str, Any]:
    """The references, kernels and features, with no model loaded."""
    record = writer.record
    if not record.model:
        return {"references": len(_vouched(record)), "kernels": {}, "features": []}
    cached = _cached(terminal, writer)
    if cached and cached.inputs == _fingerprints(record)[1]:
        return cached.stored.describe()
    described, basis = terminal.store.writers.enrolled_model(writer).describe(), record.current[0].basis
    inside = {*basis.captures, *(mark.attachment for mark in basis.confirmed)}
    gained = {mark.attachment for mark in record.standing("updates")} - inside - record.withdrawn
    vouched = gained & {mark.attachment for mark in record.standing("updates") if mark.origin != "accepted"}
    learned = len(vouched) + min(len(gained - vouched), MOST_SELF_TAUGHT)
    references = described["references"] + learned - len(inside & record.withdrawn)
    return described | {"references": min(references, MOST_REFERENCES)}


async def _derive(terminal: Terminal, writer: Writer) -> Loaded | None:
    """None if it had to wait for the worker, as the record may have changed meanwhile."""
    writers, record = terminal.store.writers, writer.record
    (solved, inputs), cached = _fingerprints(record), _cached(terminal, writer)
    forgeries = record.standing("forgeries")
    stored = cached.stored if cached else writers.enrolled_model(writer)
    model = models.WriterModel.from_bytes(stored.model, cached.measures if cached else b"")
    own_updates = cached.own_updates if cached else model.updates
    if model.stale or (forgeries and not cached):
        inks = [ink for _, ink in writers.contents(writer, forgeries)]
        built = await terminal.worker.run(Rebuilding(writers.enrolled_model(writer).model, inks))
        if (now := writers.find(writer.name)) and now.record.model and _fingerprints(now.record)[0] == solved:
            with terminal.store.transaction(durable=False):
                _cache(terminal, writer, _Cached(solved, b"", built.stored, own_updates))
        return None

    founding = record.current[0].basis.captures
    marked = writers.contents(writer, [m for m in record.standing("updates") if m.attachment not in founding])
    if unjudged := [(mark, ink) for mark, ink in marked if mark.origin == UNJUDGED]:
        _judge_captures(terminal, writer, model, unjudged)
        return None
    updates = [*own_updates, *(TemplateUpdate(ink, cast(Any, mark.origin)) for mark, ink in marked)]
    if withdrawn := record.withdrawn:
        updates = [update for update in updates if fingerprint(update.ink) not in withdrawn]
    if (cached.inputs != inputs) if cached else (updates != own_updates):
        sketched = dict(zip(model.packed_references, stored.sketches, strict=False))
        model = model.with_updates(updates)
        stored = stored_form(model, sketched)
    measures = cached.measures if cached else b""
    return Loaded(writer, model, updates, _Cached(solved, inputs, stored, own_updates, measures))


def _judge_captures(
    terminal: Terminal, writer: Writer, model: WriterModel, captures: list[tuple[Mark, bytes]]
) -> None:
    """Those that the model was not built from, as from a terminal that was cut off, may be anyone's."""
    from penward.models.verifier.template import unpack_ink

    revised: list[tuple[Window, Mark]] = []
    for mark, ink in captures:
        try:
            # In the same revision, so that it overrules no undo that is on its way here.
            revised.append(("updates", mark._replace(origin=model.update_from(unpack_ink(ink)).origin)))
        except UnlikeError:
            revised.append(("updates", mark.revised(stands=False)))
    with terminal.store.transaction():
        terminal.store.writers.mark(writer, revised=revised)


def _vouched(record: Record) -> list[Mark]:
    """What a model may be built from, each ink once."""
    withdrawn = record.withdrawn
    marks = (
        m for m in record.standing("updates") if m.origin != "accepted" and m.attachment not in withdrawn
    )
    return list({mark.attachment: mark for mark in marks}.values())


async def _enrol_from_captures(terminal: Terminal, writer: Writer) -> None:
    from penward.models.verifier.template import unpack_ink

    writers = terminal.store.writers
    vouched = _vouched(writer.record)
    captures = writers.contents(writer, vouched)[-MOST_CAPTURES:]
    marks, stored, outliers = [mark for mark, _ in captures], None, list[int]()
    if len(captures) >= FEWEST_REFERENCES:
        tried = fingerprint(vouched)
        try:
            stored, outliers = await build(terminal, [as_json(unpack_ink(ink)) for _, ink in captures])
        except Mistake:
            terminal.unfit.append(tried)
            raise
        if not stored:
            terminal.unfit.append(tried)
    alike = [mark for at, mark in enumerate(marks) if at not in outliers]
    if not stored:
        problem = f"{writer.name!r} has {len(alike)} of the {FEWEST_REFERENCES} references that a model needs"
        problem += f", and {len(outliers)} unlike them" if outliers else ""
        raise Mistake("unknown_writer", problem, "take a capture and confirm it", references=len(alike))
    now = writers.find(writer.name)
    if now and now.record.current[0].basis == writer.record.current[0].basis:
        with terminal.store.transaction():
            writers.complete(now, stored, alike, [marks[at] for at in outliers])


def _fingerprints(record: Record) -> tuple[bytes, bytes]:
    solved = fingerprint(record.model, [mark.attachment for mark in record.standing("forgeries")])
    return solved, fingerprint(solved, record.marks("updates"))


def _cached(terminal: Terminal, writer: Writer) -> _Cached | None:
    content = terminal.store.writers.records.template(writer.tag)
    cached = msgspec.msgpack.decode(content, type=_Cached) if content else None
    return cached if cached and cached.solved == _fingerprints(writer.record)[0] else None


def _cache(terminal: Terminal, writer: Writer, cached: _Cached) -> None:
    terminal.store.writers.records.put_template(writer.tag, msgspec.msgpack.encode(cached))
