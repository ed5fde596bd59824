"""A verification: the lockout, the ink, the verdict, and the one commit that makes it a decision."""

import logging
import time
from typing import NamedTuple

from penward import models
from penward.edge.capture import ink
from penward.edge.capture.machine import NOBODY_SIGNED, PoorCapture
from penward.edge.protocol.decisions import SCORE_DECIMALS, Decision, Source
from penward.edge.protocol.errors import Denial
from penward.edge.protocol.requests import Verify
from penward.edge.service.call import Call
from penward.edge.service.sent_ink import read_sent
from penward.edge.service.terminal import Terminal
from penward.edge.store.lockout import Lockout
from penward.edge.store.writers import Enrolment, Writer
from penward.models.errors import SignatureError
from penward.models.verdict import LEVELS, Verdict

log = logging.getLogger(__name__)


class Loaded(NamedTuple):
    enrolment: Enrolment
    model: "models.WriterModel"


class Trace(NamedTuple):
    sketch: bytes
    ink: bytes


async def verify(call: Call[Verify]) -> Decision:
    terminal, request = call.terminal, call.request
    started = time.perf_counter()
    _unlocked(terminal, request.writer)
    sent = request.file or request.signature
    signed: models.Signature | PoorCapture
    if sent is None:
        source: Source = "pad"
        signed, earlier = await _read_pad(call)
        started = time.perf_counter()
    else:
        source, signed, earlier = call.caller.source, read_sent(call.caller, sent), None
    loaded = await load(terminal, request.writer, earlier)
    # Nothing below waits, so the writer cannot be locked or erased between this check and the commit.
    writer = _unlocked(terminal, request.writer)
    verdict, trace = _judge(call, writer, loaded, signed)
    decision = _commit(call, writer, source, verdict, trace)
    terminal.decided(decision)
    terminal.metrics.count_decision(decision.outcome, time.perf_counter() - started)
    log.info("decision %d: %s", decision.seq, decision.outcome)
    return decision


async def load(terminal: Terminal, name: str, earlier: Loaded | None = None) -> Loaded:
    """The writer's model, rebuilt first if other weights than this release's built it."""
    store = terminal.store
    while True:
        enrolment = store.writers.enrolment(terminal.enrolled(name))
        if earlier and earlier.enrolment == enrolment:
            return earlier
        model = models.WriterModel.from_bytes(enrolment.model)
        if not model.stale:
            return Loaded(enrolment, model)
        rebuilt = await terminal.learner.rebuild(enrolment.model)
        if store.writers.enrolment(terminal.enrolled(name)) == enrolment:
            with store.transaction():
                store.writers.put(name, rebuilt)


def _unlocked(terminal: Terminal, name: str) -> Writer:
    writer, now = terminal.enrolled(name), terminal.store.now()
    if terminal.replica.in_conflict(name):
        advice = "enrol them again with --replace, or erase the name"
        raise Denial("conflict", f"{name!r} was enrolled separately on several terminals", advice)
    if writer.lockout.locked(now):
        wait_s = writer.lockout.retry_after_s(now)
        advice = f"wait {wait_s} s" if wait_s else "an administrator must run `penward unlock`"
        message = f"{name!r} is locked after {writer.lockout.rejects} rejects in a row: {advice}"
        raise Denial("locked", message, retry_after_s=wait_s)
    return writer


async def _read_pad(call: Call[Verify]) -> tuple["models.Signature | PoorCapture", Loaded]:
    pad, request = call.terminal.pad, call.request
    with pad.held(request.id):
        await pad.open()
        loaded = await load(call.terminal, request.writer)
        model = loaded.model
        model.verify(model.references[0])  # prepares the references now, and not while the customer waits
        call.promise_answer()
        try:
            captured = await pad.capture(
                request.timeout_s,
                None
                if request.end == "button"
                else lambda so_far: model.closing_pause(ink.from_samples(so_far)),
                call.report,
            )
            if captured is NOBODY_SIGNED:
                raise Denial("timeout", f"nobody signed within {request.timeout_s:g} s")
            return captured if isinstance(captured, PoorCapture) else ink.from_samples(captured), loaded
        except SignatureError:
            return PoorCapture("pad fault"), loaded


def _judge(
    call: Call[Verify], writer: Writer, loaded: Loaded, signed: "models.Signature | PoorCapture"
) -> tuple[Verdict, Trace | None]:
    from penward.models import replay

    if isinstance(signed, PoorCapture):
        return Verdict("retry", 0, 0, signed.reason), None
    level = max(call.terminal.settings.level, call.request.level or LEVELS[0], key=LEVELS.index)
    verdict = loaded.model.verify(signed, level)
    if verdict.outcome == "retry":
        return verdict, None
    sketch = replay.sketch(signed)
    recent = [seen for seen, _ in call.terminal.store.traces.sketches(writer)]
    if replay.is_copy(sketch, loaded.enrolment.sketches + recent):
        return Verdict("reject", verdict.score, verdict.threshold, "replay"), None
    return verdict, Trace(sketch, ink.pack(signed))


def _commit(
    call: Call[Verify], writer: Writer, source: Source, verdict: Verdict, trace: Trace | None
) -> Decision:
    terminal, request = call.terminal, call.request
    store, settings = terminal.store, terminal.settings
    scored, accepted = verdict.outcome != "retry", verdict.outcome == "accept"
    with store.transaction():
        epoch, seq = store.decisions.take_number()
        decision = Decision(
            id=request.id,
            epoch=epoch,
            seq=seq,
            terminal=settings.terminal,
            writer=writer.name,
            source=source,
            outcome=verdict.outcome,
            score=round(float(verdict.score), SCORE_DECIMALS) if scored else None,
            threshold=round(float(verdict.threshold), SCORE_DECIMALS) if scored else None,
            reason=verdict.reason,
            context=request.context,
            time=terminal.wall_clock.stamp(),
            time_trusted=terminal.wall_clock.trusted(),
        ).signed(store.signing_key)
        store.decisions.add(decision, writer, undelivered=settings.mqtt is not None)
        if scored:
            terminal.replica.note_verdict(writer.name, trace.sketch if trace and accepted else None)
            store.writers.set_lockout(
                writer, Lockout() if accepted else writer.lockout.after_reject(store.now())
            )
        if trace:
            position = store.traces.add_sketch(writer, trace.sketch, accepted)
            if settings.confirm_hours:
                store.traces.keep_ink(writer, position, request.id, trace.ink)
        return call.settled(decision)
