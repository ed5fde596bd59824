"""Enrolment: from signatures in the request, or step by step on the pad."""

from functools import partial
from typing import Any

from penward import models
from penward.edge.capture import ink
from penward.edge.capture.machine import NOBODY_SIGNED, PoorCapture
from penward.edge.protocol.errors import Denial, Mistake, Refusal
from penward.edge.protocol.requests import Enrol, Vet
from penward.edge.service.call import Call
from penward.edge.service.sent_ink import read_sent
from penward.edge.service.worker import Learned
from penward.edge.store.lockout import Lockout

PAUSE_S = 2.5  # nothing is known yet of how long this writer pauses
MAX_POOR_CAPTURES = 3  # in a row
MAX_OUTLIERS_ASKED_AGAIN = 2
OUTLIER_TIMEOUT_S = 15.0  # the customer may have put the pen down and left


async def enrol(call: Call[Enrol]) -> dict[str, Any]:
    request, store = call.request, call.terminal.store
    _check_name(call)
    sent = request.files or request.signatures
    if sent is None:
        with call.terminal.pad.held(request.id):
            await call.terminal.pad.open()
            call.promise_answer()
            learned = await _learn_from_pad(call)
            call.terminal.pad.raise_if_interrupted()
    else:
        references = [read_sent(call.caller, item, f"signature {n}") for n, item in enumerate(sent, start=1)]
        call.promise_answer()
        learned = await _learn(call, references)
    _check_name(call)
    with store.transaction():
        call.terminal.replica.note_enrolment(request.writer, learned.enrolment)
        writer = store.writers.put(request.writer, learned.enrolment)
        store.writers.set_lockout(writer, Lockout())
        store.traces.drop_ink(writer)
        return call.settled(
            {"writer": writer.name, **learned.enrolment.describe(), "outliers": learned.outliers}
        )


async def vet(call: Call[Vet]) -> dict[str, Any]:
    """For a front that collects the references itself: whether the last would do beside the others."""
    *taken, latest = (read_sent(call.caller, sent) for sent in call.request.signatures)
    return {"flaw": _flaw(latest, taken)}


def _check_name(call: Call[Enrol]) -> None:
    name = call.request.writer
    if not call.request.replace and call.terminal.store.writers.find(name):
        advice = "to replace their model, pass --replace, or `replace: true` in a request"
        raise Denial("writer_exists", f"{name!r} is already enrolled", advice)


async def _learn(call: Call[Enrol], references: list["models.Signature"]) -> Learned:
    call.report("learning")
    return await call.terminal.learner.enrol([ink.pack(reference) for reference in references])


async def _learn_from_pad(call: Call[Enrol]) -> Learned:
    references: list[models.Signature] = []
    for index in range(call.request.count):
        references.append(await _take_reference(call, index, references, call.request.timeout_s))
    learned = await _learn(call, references)
    for _ in range(MAX_OUTLIERS_ASKED_AGAIN):
        if not learned.outliers:
            break
        index = learned.outliers[0]
        call.report("again", step=index + 1, of=call.request.count, reason="unlike the others")
        try:
            timeout_s = min(call.request.timeout_s, OUTLIER_TIMEOUT_S)
            references[index] = await _take_reference(call, index, references, timeout_s)
        except Refusal:
            break  # the model in hand is sound, and the answer names its outlier
        learned = await _learn(call, references)
    return learned


async def _take_reference(
    call: Call[Enrol], index: int, taken: list["models.Signature"], timeout_s: float
) -> "models.Signature":
    report = partial(call.report, step=index + 1, of=call.request.count)
    closing_pause = None if call.request.end == "button" else lambda _: PAUSE_S
    for _ in range(MAX_POOR_CAPTURES):
        captured = await call.terminal.pad.capture(timeout_s, closing_pause, report)
        if captured is NOBODY_SIGNED:
            raise Denial("timeout", f"nobody signed within {timeout_s:g} s, so nothing was enrolled")
        if isinstance(captured, PoorCapture):
            reason: str | None = captured.reason
        else:
            signature = ink.from_samples(captured)
            reason = _flaw(signature, taken)
            if reason is None:
                report("captured")
                return signature
        report("again", reason=reason)
    raise Mistake(
        "bad_references", f"{MAX_POOR_CAPTURES} signatures in a row were unusable ({reason})", "start again"
    )


def _flaw(signature: "models.Signature", taken: list["models.Signature"]) -> str | None:
    """What `enrol` would refuse, caught while the customer can still sign again."""
    from penward.models import replay
    from penward.models.preprocess import quality

    if fault := quality.capture_fault(signature):
        return fault
    if quality.too_simple(signature):
        return "too simple"
    return (
        "replay"
        if replay.is_copy(replay.sketch(signature), [replay.sketch(other) for other in taken])
        else None
    )
