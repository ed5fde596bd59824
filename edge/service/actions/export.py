"""What is held on one person. It includes their ink, so only the command line offers it."""

from typing import Any

from penward import models
from penward.edge.capture import ink
from penward.edge.protocol.requests import AboutWriter
from penward.edge.service import templates
from penward.edge.service.actions.writers import details, standing
from penward.edge.service.call import Call
from penward.edge.store.record import SKETCHED, Window
from penward.models.verifier.template import unpack_ink


async def export(call: Call[AboutWriter]) -> dict[str, Any]:
    """All but their history, which `history` and `audit` give by the page."""
    terminal, name = call.terminal, call.request.writer
    store, writers = terminal.store, terminal.store.writers
    writer, tag = writers.find(name), writers.tag(name)
    entries = store.journal.latest(("decision", "capture"), 1, tag=tag)
    if not (writer or entries):
        raise terminal.unknown(name)
    held: dict[str, Any] = standing(terminal, name, writers.roll.find(tag))
    signatures: dict[str, list[models.Signature]] = {
        "recent": list(map(ink.unpack, store.kept_ink.of_writer(tag)))
    }
    if writer:
        record = writer.record

        def marked(window: Window) -> list[bytes]:
            return [packed for _, packed in writers.contents(writer, record.standing(window))]

        enrolled = [models.WriterModel.from_bytes(each.model) for each in writers.enrolled_models(writer)]
        inside = [
            packed
            for model in enrolled
            for packed in (*model.enrolled, *(each.ink for each in model.updates))
        ]
        signatures["references"] = list(map(unpack_ink, dict.fromkeys(inside + marked("updates"))))
        signatures["disputed"] = list(map(unpack_ink, marked("forgeries")))
        outlines = writers.contents(writer, [mark for window in SKETCHED for mark in record.marks(window)])
        held |= details(terminal, writer) | {
            "rejects_in_a_row": len(record.standing("rejects")),
            "outlines": len(outlines),
        }
    held["sealed_evidence"] = store.journal.evidence_count(tag)
    call.audit_alone(action="export writer", writer=name)
    return held | {
        "signatures": {kind: [each.to_json() for each in some] for kind, some in signatures.items()}
    }


async def model(call: Call[AboutWriter]) -> bytes:
    """For `penward plot`."""
    loaded = await templates.load(call.terminal, call.request.writer)
    call.audit_alone(action="view ink", writer=loaded.writer.name)
    return loaded.stored.model
