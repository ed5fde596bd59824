"""Which of a writer's signatures the terminal has seen before."""

from penward import models
from penward.edge.capture import ink
from penward.edge.protocol.requests import MOST_REFERENCES
from penward.edge.service.templates import Loaded
from penward.edge.service.terminal import Terminal
from penward.edge.store.database import DamageError
from penward.edge.store.record import SKETCHED, WINDOWS, fingerprint
from penward.edge.store.writers import Marking, StoredModel, Writer
from penward.models import replay


def is_replay(terminal: Terminal, loaded: Loaded, sketch: bytes, confirming: bytes | None = None) -> bool:
    """Whether it retraces a reference, or a signature that any terminal of the fleet has lately taken.

    `confirming` is the mark of the capture that it comes from, which is no copy of itself.
    """
    writers, writer, model = terminal.store.writers, loaded.writer, loaded.model
    own, recent = fingerprint(sketch), []
    for window in SKETCHED:
        marks = writer.record.marks(window)
        if confirming and window == "captures":  # one that names no decision may be its own too
            marks = [mark for mark in marks if mark.decision not in (confirming, b"")]
        if any(mark.attachment == own for mark in marks):
            return True
        recent += marks[-WINDOWS[window][1] :]
    seen = loaded.stored.sketches + [content for _, content in writers.contents(writer, recent)]
    if len(loaded.stored.sketches) == MOST_REFERENCES and model.updates:  # some may have been displaced
        seen += [each for each in writers.enrolled_model(writer).sketches if each not in seen]
    return replay.is_copy(sketch, seen)


def note_capture(terminal: Terminal, name: str, decision: bytes, signature: models.Signature) -> None:
    """Inside a transaction. For a name that is not known yet, `begin_enrolment` does this later."""
    if writer := terminal.store.writers.find(name):
        terminal.store.writers.mark(writer, decision, [Marking("captures", replay.sketch(signature))])


def begin_enrolment(terminal: Terminal, name: str, stored: StoredModel | None, consent: str = "") -> Writer:
    """Enrol the name, anew if it is known, so that all which was seen under it is still known for a copy."""
    writers = terminal.store.writers
    try:
        earlier = writers.find(name)
        retired = _held_sketches(terminal, earlier) if earlier else []
    except DamageError:
        earlier, retired = None, []
    writers.enrol(name, stored, terminal.settings.terminal, consent, retired)
    if not earlier:
        captured = terminal.store.kept_ink.of_writer(writers.tag(name))[-WINDOWS["captures"][0] :]
        new = [Marking("captures", replay.sketch(ink.unpack(packed))) for packed in captured]
        writers.mark(terminal.known(name), new=new)
    return terminal.known(name)


def _held_sketches(terminal: Terminal, writer: Writer) -> list[bytes]:
    from penward.models.verifier.template import unpack_ink

    writers, record = terminal.store.writers, writer.record
    founding = record.current[0].basis.captures if record.model else ()  # the model has their sketches
    marks = [
        m for m in record.standing("updates") + record.standing("forgeries") if m.attachment not in founding
    ]
    return [
        *(sketch for stored in writers.enrolled_models(writer) for sketch in stored.sketches),
        *(replay.sketch(unpack_ink(packed)) for _, packed in writers.contents(writer, marks)),
    ]
