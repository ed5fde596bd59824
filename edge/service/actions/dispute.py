"""A signature was a fraud: unlearn it, keep it as a known forgery and hold its evidence; or undo that."""

from typing import Any

from penward.edge.protocol.errors import Denial
from penward.edge.protocol.requests import AboutDecision
from penward.edge.service import templates
from penward.edge.service.actions.confirm import with_model
from penward.edge.service.call import Call
from penward.edge.service.sales import Sale, dependants, load_if_enrolled
from penward.edge.store.record import Mark, Window
from penward.edge.store.writers import Marking
from penward.models.verifier.template import pack_ink


async def dispute(call: Call[AboutDecision]) -> dict[str, Any]:
    terminal, request = call.terminal, call.request
    loaded = await load_if_enrolled(terminal, Sale.find(terminal, request.about).writer)
    sale = Sale.find(terminal, request.about)  # again, as others may have been served meanwhile
    with terminal.store.transaction():
        journal = terminal.store.journal
        # Before the mark, or the store would take this for a dispute that it had only heard of.
        hold_changed = sale.position is not None and journal.hold(sale.position, not request.undo)
        model_changed = _undo(sale) if request.undo else _mark_as_forgery(sale, loaded)
        held = sale.position is not None and not request.undo and journal.evidence(sale.position) is not None
        if not (hold_changed or model_changed):
            raise _nothing_to_do(sale, request.undo)
        if not (request.undo or held or model_changed or sale.standing("forgeries")):
            raise sale.no_ink()
        name = sale.writer.name if sale.writer else None
        call.audit("undo dispute" if request.undo else "dispute", name, sale.id)
        answer: dict[str, Any] = {
            "decision": sale.id,
            "disputed": not request.undo,
            "known_forgery": model_changed and not request.undo,
        }
        answer |= {"evidence_held": held} | ({} if sale.signed else _elsewhere(sale, request.undo))
        call.settled(answer)
    return await with_model(call, name, answer) if name else answer


def _elsewhere(sale: Sale, undo: bool) -> dict[str, str | None]:
    """The sale's own terminal follows when it hears of this, but an erasure could reach it first."""
    where = f"terminal {sale.maker}" if sale.maker else "the terminal that made the sale"
    advice = (
        f"Any evidence is at {where}, which {'releases' if undo else 'holds'} it on hearing of this. "
        f"To be sure, {'undo the dispute' if undo else 'dispute it'} there too before the writer is erased."
    )
    return {"terminal": sale.maker, "advice": advice}


def _nothing_to_do(sale: Sale, undo: bool) -> Denial:
    if not (undo or sale.signed or sale.standing("forgeries")):
        return sale.no_ink()
    code, problem = (
        ("not_disputed", "has no dispute to undo") if undo else ("already_disputed", "is disputed already")
    )
    problem = f"decision {sale.id!r} {problem}"
    if sale.signed or not sale.marks:
        return Denial(code, problem, "check the id") if undo else Denial(code, problem)
    advice = f"for its evidence, ask terminal {sale.maker or 'that made it'}"
    return Denial(code, problem, advice, terminal=sale.maker)


def _mark_as_forgery(sale: Sale, loaded: templates.Loaded | None) -> bool:
    packed = sale.learned_ink() or ((signature := sale.kept_ink()) and pack_ink(signature))
    if not (packed and sale.writer) or sale.standing("forgeries"):
        return False
    revised: list[tuple[Window, Mark]] = []
    if learned := sale.standing("updates"):
        revised = [
            ("updates", learned.revised(stands=False)),
            *(dependants(loaded, learned) if loaded else []),
        ]
    # The forgery's origin says how it had been learned, if it had, so that an undo can put it back.
    origin, new = learned.origin if learned else "", []
    if undone := sale.marks.get("forgeries"):
        revised.append(("forgeries", undone.revised(stands=True)._replace(origin=origin)))
    else:
        new.append(Marking("forgeries", packed, origin))
    sale.terminal.store.writers.mark(sale.writer, sale.mark, new, revised, contents=[packed])
    return True


def _undo(sale: Sale) -> bool:
    forgery, packed = sale.standing("forgeries"), sale.learned_ink()
    if not (forgery and sale.writer):
        return False
    revised: list[tuple[Window, Mark]] = [("forgeries", forgery.revised(stands=False))]
    if forgery.origin and packed and (unlearned := sale.marks.get("updates")):
        revised.append(("updates", unlearned.revised(stands=True)))
    sale.terminal.store.writers.mark(sale.writer, revised=revised, contents=[packed] if packed else [])
    return True
