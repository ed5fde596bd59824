"""A verification: the lockout, the ink, the verdict, and the one commit that makes it a decision."""

import logging
import time
from functools import partial
from typing import Annotated, Any, NamedTuple

from msgspec import Meta

from penward import models
from penward.edge.capture.machine import PoorCapture
from penward.edge.fleet.member import RETIRED
from penward.edge.protocol.decisions import SCORE_DECIMALS, Decision
from penward.edge.protocol.errors import Denial
from penward.edge.protocol.requests import Name, Signing
from penward.edge.service import signing, templates
from penward.edge.service.call import Call
from penward.edge.service.replays import is_replay
from penward.edge.service.terminal import Terminal
from penward.edge.store.writers import Marking, Writer, decision_mark
from penward.models import replay
from penward.models.verdict import LEAST_RATE, MOST_RATE, Level, Verdict, false_accept_rate
from penward.models.verifier.orientation import ORIENTATION_REASONS

log = logging.getLogger(__name__)

_LARGE_MODEL_BYTES = 2**15  # loaded, it takes megabytes, so it does not wait for others to share a commit


class Verify(Signing, frozen=True, kw_only=True):
    writer: Name
    level: Level | Annotated[float, Meta(ge=LEAST_RATE, le=MOST_RATE)] | None = None  # or a false accept rate


async def verify(call: Call[Verify]) -> dict[str, Any]:
    terminal, request = call.terminal, call.request
    started = time.perf_counter()
    refuse_if_barred(terminal, request.writer)
    signed: models.Signature | PoorCapture | None = signing.check_request(call)
    with signing.holding_pad(call, needed=signed is None) as pad_shows:
        loaded = None
        if signed is None:
            await terminal.pad.open()
            loaded = await templates.load(terminal, request.writer)
            # This measures the references now, and not while the customer waits.
            loaded.model.verify(loaded.model.references[0])
            call.promise_answer()
            signed = await signing.read_pad(call, loaded.model.closing_pause)
            started = time.perf_counter()
        decision = None
        while decision is None:
            judged = await _judge(call, signed, loaded)
            # From the pad, nothing may come between: a `cancel` would be answered as if it had worked.
            at_once = request.sent is None or len(judged.loaded.stored.model) > _LARGE_MODEL_BYTES
            decision = await terminal.store.group.commit(
                judged.loaded.writer.tag, partial(_decide, call, judged), at_once
            )
        pad_shows.outcome = decision["outcome"]
    terminal.metrics.count_decision(decision["outcome"], time.perf_counter() - started)
    log.info("decision %d: %s", decision["seq"], decision["outcome"])
    return decision


def refuse_if_barred(terminal: Terminal, name: str) -> None:
    if terminal.fleet.retired:
        raise RETIRED
    writers, now = terminal.store.writers, terminal.store.now()
    listing = writers.roll.find(writers.tag(name))
    if listing is None:
        raise terminal.unknown(name)
    if listing.conflict:
        templates.refuse_conflict(terminal.known(name))
    if listing.lockout.locked(now):
        wait_s = listing.lockout.retry_after_s(now)
        advice = f"wait {wait_s} s" if wait_s else "an administrator must run `penward unlock`"
        problem = f"{name!r} is locked after {listing.lockout.rejects} rejects in a row"
        raise Denial("locked", problem, advice, retry_after_s=wait_s)


class _Judged(NamedTuple):
    loaded: templates.Loaded
    taken: signing.Taken
    level: Level | float
    tries: list[float]
    verdict: Verdict
    sketch: bytes  # empty for a retry or a replay


async def _judge(
    call: Call[Verify], signed: models.Signature | PoorCapture, earlier: templates.Loaded | None
) -> _Judged:
    terminal, request = call.terminal, call.request
    terminal.store.group.settle(terminal.store.writers.tag(request.writer))
    loaded = await templates.load(terminal, request.writer, earlier)
    refuse_if_barred(terminal, request.writer)
    # A request may ask for more safety than the settings give, and never for less.
    level = min(request.level or terminal.settings.level, terminal.settings.level, key=false_accept_rate)
    tries = terminal.store.writers.roll.tries(loaded.writer.tag)
    if isinstance(signed, PoorCapture):
        signature, verdict = None, Verdict("retry", 0, 0, signed.reason, next="sign_again")
    else:
        signature, verdict = signed, loaded.model.verify(signed, level, tries)
    sketch = replay.sketch(signature) if signature and verdict.outcome != "retry" else b""
    if sketch and is_replay(terminal, loaded, sketch):
        verdict, sketch = (
            Verdict("reject", verdict.score, verdict.threshold, "replay", next="call_staff"),
            b"",
        )
    references = loaded.model.references if terminal.settings.evidence_key else ()
    taken = signing.Taken(signature, references, learnable=bool(sketch))
    return _Judged(loaded, taken, level, tries, verdict, sketch)


def _decide(call: Call[Verify], judged: _Judged) -> dict[str, Any] | None:
    """Inside a transaction. None if the writer has changed since the verdict, as by a lock or an erasure."""
    loaded, taken, level, tries, verdict, sketch = judged
    writer = loaded.writer
    if call.terminal.fleet.retired or call.terminal.store.writers.with_tag(writer.tag) != writer:
        return None
    templates.keep(call.terminal, loaded)
    locked, scored = _count(call, writer, verdict, sketch, tries), verdict.outcome != "retry"
    return signing.record(
        call,
        Decision,
        writer.name,
        taken,
        outcome=verdict.outcome,
        score=round(float(verdict.score), SCORE_DECIMALS) if scored else None,
        threshold=round(float(verdict.threshold), SCORE_DECIMALS) if scored else None,
        reason=verdict.reason,
        level=str(level),
        next="call_staff" if locked else verdict.next,
    )


def _count(call: Call[Verify], writer: Writer, verdict: Verdict, sketch: bytes, tries: list[float]) -> bool:
    """Mark the try in the writer's record, and say whether that locked them."""
    store, settings = call.terminal.store, call.terminal.settings
    decision = decision_mark(call.request.id, settings.terminal)
    if verdict.outcome == "accept":
        marks = [Marking("accepts", sketch)]
        if settings.learn and verdict.update:
            marks.append(Marking("updates", verdict.update.ink, verdict.update.origin))
        store.writers.mark(writer, decision, marks, clearing=True)
        return False
    # Hearing that ink would match if it were turned tells a forger that it would pass, so that counts too.
    if verdict.outcome == "retry" and verdict.reason not in ORIENTATION_REASONS:
        return False
    store.writers.mark(writer, decision, [Marking("rejects", sketch)])
    if sketch:  # a replay scores high, and must not speak for the next try
        store.writers.roll.set_tries(writer.tag, [*tries, verdict.alone])
    listing = store.writers.roll.find(writer.tag)
    return bool(listing and listing.lockout.locked(store.now()))
