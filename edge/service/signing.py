"""Taking one signature, from the pad or from the request, and keeping what a shop needs of it."""

import base64
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import msgspec

from penward import models
from penward.edge.capture import ink
from penward.edge.capture.machine import NOBODY_SIGNED, PoorCapture
from penward.edge.evidence.ink import ink_digest
from penward.edge.protocol.actions import CONTEXT
from penward.edge.protocol.decisions import Capture, Decision
from penward.edge.protocol.errors import Denial, Mistake
from penward.edge.protocol.requests import OnThePad, Picture, Signing
from penward.edge.service.call import Call, Caller
from penward.edge.service.sent_ink import read_sent
from penward.edge.store.answers import request_key
from penward.models.errors import SignatureError

STRANGERS_PAUSE_S = 2.5  # ends a signature when nothing is known of how long its writer pauses
MAX_POOR_CAPTURES = 3  # in a row, where the terminal itself asks again

ClosingPause = Callable[["models.Signature"], float]


class PadShow:
    """What the pad's own screen says when a request lets go of it."""

    outcome: Any = None


@contextmanager
def holding_pad(call: Call[OnThePad], needed: bool = True) -> Iterator[PadShow]:
    shown, pad = PadShow(), call.terminal.pad
    if not needed:
        yield shown
        return
    with pad.held(call.request.id):
        call.terminal.signer = call.request.named_writer
        try:
            yield shown
        finally:
            call.terminal.signer = None
            pad.show_outcome(shown.outcome)


async def read_pad(
    call: Call[OnThePad],
    closing_pause: ClosingPause | None = None,
    timeout_s: float | None = None,
    **step: int,
) -> models.Signature | PoorCapture:
    """The next signature on the pad, which the request must hold."""
    request, timeout_s = call.request, timeout_s or call.request.timeout_s

    def pause(samples: Any) -> float:
        return closing_pause(ink.from_samples(samples)) if closing_pause else STRANGERS_PAUSE_S

    told: dict[str, Any] = step | ({"prompt": request.prompt} if request.prompt else {})
    try:
        captured = await call.terminal.pad.capture(
            timeout_s,
            None if request.end == "button" else pause,
            partial(call.report, **told),
            request.prompt,
        )
        if captured is NOBODY_SIGNED:
            raise Denial("timeout", f"nobody signed within {timeout_s:g} s")
        return captured if isinstance(captured, PoorCapture) else ink.from_samples(captured)
    except SignatureError:
        return PoorCapture("pad fault")


async def read_pad_until_sound(
    call: Call[OnThePad],
    flaw: Callable[[models.Signature], str | None],
    timeout_s: float | None = None,
    **step: int,
) -> models.Signature:
    """As `read_pad`, but the customer is asked again after a poor capture or one with a flaw."""
    for _ in range(MAX_POOR_CAPTURES):
        signed = await read_pad(call, None, timeout_s, **step)
        reason = signed.reason if isinstance(signed, PoorCapture) else flaw(signed)
        if not (reason or isinstance(signed, PoorCapture)):
            return signed
        call.report("again", **step, reason=reason)
    code = "bad_references" if step else "bad_signature"
    raise Mistake(code, f"{MAX_POOR_CAPTURES} signatures in a row were unusable ({reason})", "start again")


def check_may_send(caller: Caller) -> None:
    if not caller.may_send_ink:
        advice = f"leave it out to read the pad, or set `sent_ink = true` under [{caller.via}]"
        raise Denial("sent_ink_off", "this terminal takes no signature inside a request", advice)


def check_request(call: Call[Signing]) -> models.Signature | None:
    """Refuse what is wrong with a request before anyone is asked to sign. Gives the signature inside it."""
    request = call.request
    if request.context is not None and CONTEXT not in call.caller.powers:
        raise Mistake("bad_request", "only a till may set `context`", "leave it out")
    if request.picture or request.picture_width is not None:
        from penward.models.pictures.receipt import check_picture

        check_picture(request.picture or "png", request.picture_width)
    if request.sent is None:
        return None
    check_may_send(call.caller)
    return read_sent(request.sent)


class Taken(NamedTuple):
    signature: models.Signature | None  # None if the pad gave no usable ink
    references: Sequence[models.Signature] = ()  # for the evidence's comparison
    learnable: bool = True  # so its ink is kept for a while


def record[Kind: (Decision, Capture)](
    call: Call[Signing], kind: type[Kind], writer: str | None, taken: Taken, **fields: Any
) -> dict[str, Any]:
    """Sign and store a decision or capture with its ink and evidence, and give the response's data."""
    terminal, request, signature = call.terminal, call.request, taken.signature
    store, settings = terminal.store, terminal.settings
    signed, position = terminal.record(
        kind,
        id=request.id,
        writer=writer,
        source="pad" if request.sent is None else call.caller.source,
        context=request.context,
        prompt=request.prompt,
        ink_sha256=ink_digest(signature) if signature else None,
        **fields,
    )
    assert isinstance(signed, Decision | Capture)
    if signature and taken.learnable and settings.confirm_hours:
        store.kept_ink.keep(
            request_key(request.id), store.writers.tag(writer) if writer else None, ink.pack(signature)
        )
    if signature and settings.evidence_key:
        from penward.edge.evidence.sealing import seal

        store.journal.keep_evidence(
            position, seal(settings.evidence_key, signed, signature, taken.references)
        )
    data = msgspec.structs.asdict(signed)
    if request.picture:
        inked = signature is not None and signature.contact.any()
        data["picture"] = (
            picture(signature, request.picture, request.picture_width) if signature and inked else None
        )
    return call.settled(data)


def picture(signature: models.Signature, kind: Picture, width: int | None = None) -> str:
    """SVG as its text, or PNG as Base64."""
    from penward.models.pictures.receipt import draw

    drawn = draw(signature, kind, width)
    return (drawn if kind == "svg" else base64.b64encode(drawn)).decode()
