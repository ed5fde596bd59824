"""Enrolment: from signatures in the request, step by step on the pad, or with a model built elsewhere."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any, cast

from msgspec import Meta, Raw

from penward import models
from penward.edge.protocol.actions import REPLACE
from penward.edge.protocol.errors import Denial, Mistake, Refusal
from penward.edge.protocol.requests import (
    FEWEST_REFERENCES,
    MOST_REFERENCES,
    AboutWriter,
    File,
    Name,
    OnThePad,
    Request,
)
from penward.edge.service import signing, templates
from penward.edge.service.call import Call
from penward.edge.service.replays import begin_enrolment
from penward.edge.service.sent_ink import read_sent
from penward.edge.service.terminal import Terminal
from penward.edge.service.worker import Ink, as_json, read_all
from penward.edge.store.record import UNJUDGED, fingerprint
from penward.edge.store.writers import Marking, StoredModel, decision_mark

MAX_OUTLIERS_ASKED_AGAIN = 2
OUTLIER_TIMEOUT_S = 15.0  # the customer may have put the pen down and left

Signatures = Annotated[list[Raw], Meta(max_length=100)]
Files = Annotated[list[File], Meta(max_length=100)]


class Enrol(OnThePad, frozen=True, kw_only=True):
    writer: Name
    signatures: Signatures | None = None  # with neither, the pad is read
    files: Files | None = None
    forgeries: Signatures | None = None
    forgery_files: Files | None = None
    count: Annotated[int, Meta(ge=3, le=MOST_REFERENCES)] = 5
    replace: bool = False
    partial: bool = False  # one or two signatures will do as a start, and confirmed captures add the rest
    consent: Name | None = None


class StoreModel(AboutWriter, frozen=True, kw_only=True):
    stored: StoredModel
    replace: bool = False
    consent: Name | None = None


class Vet(Request, frozen=True, kw_only=True):
    signatures: Annotated[list[Raw], Meta(min_length=1, max_length=MOST_REFERENCES)]
    whole: bool = False  # they are all there, so say what enrolling them would


async def enrol(call: Call[Enrol]) -> dict[str, Any]:
    request, terminal = call.request, call.terminal
    tag = terminal.store.writers.tag(request.writer)
    if request.replace and not terminal.amending.allows(tag):
        call.caller.require(REPLACE)
    erased_at = check_name(terminal, request.writer, request.replace)
    on_pad = request.files is None and request.signatures is None
    sent = _inks(request.files, request.signatures)
    forgeries = _inks(request.forgery_files, request.forgeries)
    if sent or forgeries:
        signing.check_may_send(call.caller)
    if request.partial and 0 < len(sent) < FEWEST_REFERENCES:
        if terminal.store.writers.find(request.writer):
            advice = "confirm captures to add more"
            raise Denial("writer_exists", f"{request.writer!r} has references already", advice)
        return _store(call, None, [], read_all(sent, "signature"))
    with signing.holding_pad(call, needed=on_pad) as pad_shows:
        if on_pad:
            await terminal.pad.open()
        call.promise_answer()
        if on_pad:
            sent, built = await _build_from_pad(call, forgeries)
            terminal.pad.raise_if_interrupted()
        else:
            built = await _build(call, sent, forgeries)
        if check_name(terminal, request.writer, request.replace) != erased_at:
            raise Denial(
                "erased",
                f"{request.writer!r} was erased during this enrolment",
                "enrol them anew if that is wanted",
            )
        # Too few that are alike are kept as a start. It is no refusal, as the caller reads `outliers`.
        alike = [] if built.stored else [ink for at, ink in enumerate(sent) if at not in built.outliers]
        enrolled = _store(call, built.stored, built.outliers, read_all(alike, "signature"))
        pad_shows.outcome = "done"
    if built.outliers and REPLACE not in call.caller.powers:
        terminal.amending.open(tag)
    return enrolled


async def store_model(call: Call[StoreModel]) -> dict[str, Any]:
    """For bulk enrolment, which builds models on every core and not in the daemon's one worker."""
    check_name(call.terminal, call.request.writer, call.request.replace)
    return _store(call, call.request.stored, [])


async def vet(call: Call[Vet]) -> dict[str, Any]:
    """For a page that collects the references itself, and stores nothing until they will do."""
    if call.request.whole:
        built = await templates.build(call.terminal, _inks(None, call.request.signatures))
        return {"flaw": None, "outliers": built.outliers}
    *taken, latest = map(read_sent, call.request.signatures)
    return {"flaw": flaw(taken, latest)}


def flaw(taken: Sequence[models.Signature], signature: models.Signature) -> str | None:
    """What `enrol` would refuse in one more reference, caught while the customer can still sign again."""
    from penward.models import replay
    from penward.models.preprocess import quality

    if fault := quality.capture_fault(signature):
        return fault
    if quality.too_simple(signature):
        return "too simple"
    return "replay" if replay.is_copy(replay.sketch(signature), list(map(replay.sketch, taken))) else None


def add_reference(
    call: Call[Any], name: str, decision: bytes, signature: models.Signature, consent: str = ""
) -> None:
    """One more towards a model that does not exist yet, inside a transaction."""
    from penward.models.verifier.template import pack_ink, unpack_ink

    writers = call.terminal.store.writers
    call.terminal.refuse_look_alike(name)
    writer = writers.find(name) or begin_enrolment(call.terminal, name, None, consent)
    record, packed = writer.record, pack_ink(signature)
    held = [unpack_ink(ink) for _, ink in writers.contents(writer, record.standing("updates"))]
    undone = next((m for m in record.marks("updates") if m[1:3] == (decision, fingerprint(packed))), None)
    # Under another id, withdrawn ink would be confirmed and yet stay withdrawn.
    copies_withdrawn = not undone and fingerprint(packed) in record.withdrawn
    if reason := "replay" if copies_withdrawn else flaw(held, signature):
        raise Mistake(
            "bad_references", f"this signature will not do as a reference ({reason})", "take another"
        )
    if undone:
        again = undone.revised(stands=True)._replace(origin=UNJUDGED)
        writers.mark(writer, revised=[("updates", again)], contents=[packed])
    else:
        writers.mark(writer, decision, [Marking("updates", packed, UNJUDGED)])


def _inks(files: list[File] | None, signatures: list[Raw] | None) -> list[Ink]:
    # Views, so that a request which waits for the worker is held once and not twice.
    return [*(files or ()), *(cast(bytes, memoryview(raw)) for raw in signatures or ())]


def check_name(terminal: Terminal, name: str, replace: bool) -> int:
    """Gives the stamp of the name's last erasure."""
    writers = terminal.store.writers
    terminal.refuse_look_alike(name)
    record = writers.record(name)
    if not replace and writers.roll.has(writers.tag(name)) and (not record.versions or record.model):
        advice = "to replace their model, pass --replace, or `replace: true` in a request"
        raise Denial("writer_exists", f"{name!r} is already enrolled", advice)
    return record.erased_at


def _store(
    call: Call[Enrol] | Call[StoreModel],
    stored: StoredModel | None,
    outliers: list[int],
    start: Sequence[models.Signature] = (),
) -> dict[str, Any]:
    """A model, or else the signatures that `start` one."""
    request, terminal, writers = call.request, call.terminal, call.terminal.store.writers
    with terminal.store.transaction():
        replaces = writers.roll.has(writers.tag(request.writer))
        begin_enrolment(terminal, request.writer, stored, request.consent or "")
        for number, signature in enumerate(start):
            decision = decision_mark(f"{request.id}/{number}", terminal.settings.terminal)
            add_reference(call, request.writer, decision, signature)
        terminal.amending.close(writers.tag(request.writer))
        call.audit("replace" if replaces else "enrol", request.writer, detail=request.consent)
        described = (
            stored.describe() if stored else templates.describe(terminal, terminal.known(request.writer))
        )
        return call.settled({"writer": request.writer, **described, "outliers": outliers})


async def _build(call: Call[Enrol], references: list[Ink], forgeries: list[Ink]) -> templates.Attempt:
    call.report("learning")
    return await templates.build(call.terminal, references, forgeries)


async def _build_from_pad(call: Call[Enrol], forgeries: list[Ink]) -> tuple[list[Ink], templates.Attempt]:
    references: list[models.Signature] = []
    count = call.request.count

    async def take(index: int, timeout_s: float) -> models.Signature:
        signature = await signing.read_pad_until_sound(
            call, partial(flaw, references), timeout_s, step=index + 1, of=count
        )
        call.report("captured", step=index + 1, of=count)
        return signature

    for index in range(count):
        references.append(await take(index, call.request.timeout_s))
    built = await _build(call, [*map(as_json, references)], forgeries)
    for _ in range(MAX_OUTLIERS_ASKED_AGAIN):
        if not built.outliers:
            break
        index = built.outliers[0]
        call.report("again", step=index + 1, of=count, reason="unlike the others")
        try:
            references[index] = await take(index, min(call.request.timeout_s, OUTLIER_TIMEOUT_S))
        except Refusal:
            break  # what is in hand will do, and the answer names its outlier
        built = await _build(call, [*map(as_json, references)], forgeries)
    return [*map(as_json, references)], built
