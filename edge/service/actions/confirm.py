"""Staff vouch for a signature, so that it becomes a reference; or take that back."""

from typing import Any

from penward.edge.protocol.decisions import Capture
from penward.edge.protocol.errors import Denial, Mistake, Refusal
from penward.edge.protocol.requests import AboutDecision, Name
from penward.edge.service import templates
from penward.edge.service.actions.enrol import add_reference
from penward.edge.service.call import Call
from penward.edge.service.replays import is_replay
from penward.edge.service.sales import Sale, dependants, load_if_enrolled
from penward.edge.store.writers import Marking
from penward.models import replay


class Confirm(AboutDecision, frozen=True, kw_only=True):
    consent: Name | None = None  # for the capture that is a writer's first


async def confirm(call: Call[Confirm]) -> dict[str, Any]:
    terminal, request = call.terminal, call.request
    loaded = await load_if_enrolled(terminal, Sale.find(terminal, request.about).writer)
    sale = Sale.find(terminal, request.about)  # again, as others may have been served meanwhile
    answer = {"decision": request.about, "confirmed": not request.undo}
    with terminal.store.transaction():
        name = _undo(call, sale, loaded) if request.undo else _learn(call, sale, loaded)
        call.audit("undo confirm" if request.undo else "confirm", name, request.about, request.consent)
        call.settled(answer | templates.describe(terminal, terminal.known(name)))
    return await with_model(call, name, answer)


async def with_model(call: Call[Any], name: str, answer: dict[str, Any]) -> dict[str, Any]:
    """Work out the changed model now, so that no customer waits for it, and describe it in the answer."""
    terminal = call.terminal
    try:
        answer = answer | {"enrolled": True} | (await templates.load(terminal, name)).stored.describe()
    except Refusal as refusal:  # the change itself stands
        answer = answer | templates.describe(terminal, terminal.known(name))
        answer |= {"enrolled": bool(terminal.known(name).record.model), "note": str(refusal)}
    with terminal.store.transaction(durable=False):
        return call.settled(answer)


def _learn(call: Call[Confirm], sale: Sale, loaded: templates.Loaded | None) -> str:
    writers, learned = call.terminal.store.writers, sale.standing("updates")
    if learned and learned.origin != "accepted":
        raise Denial("already_confirmed", f"decision {sale.id!r} is confirmed already")
    if sale.standing("forgeries"):
        raise Denial("disputed", f"decision {sale.id!r} is disputed", "undo the dispute first")
    if learned and sale.writer:  # the model learned it by itself
        vouched = learned.revised(stands=True)._replace(origin="confirmed")
        writers.mark(sale.writer, revised=[("updates", vouched)], clearing=True)
        return sale.writer.name
    signature = sale.kept_ink()
    if not (signature and sale.signed):
        raise sale.no_ink()
    if call.terminal.store.kept_ink.is_outdated(sale.id):
        problem = f"{sale.id!r} was signed before this writer was enrolled again, so it cannot be learned"
        raise Denial("no_ink", problem, "confirm a later signature")
    if not (name := sale.signed.writer):
        raise Mistake("no_writer", f"capture {sale.id!r} names no writer", "take another with `writer`")
    if not (loaded and sale.writer):
        add_reference(call, name, sale.mark, signature, call.request.consent or "")
        return name
    if isinstance(sale.signed, Capture) and is_replay(
        call.terminal, loaded, replay.sketch(signature), sale.mark
    ):
        raise Mistake("bad_references", "this capture is a copy of an earlier signature", "take another")
    update = loaded.model.update_from(signature)
    if undone := sale.marks.get("updates"):
        again = undone.revised(stands=True)._replace(origin=update.origin)
        writers.mark(sale.writer, revised=[("updates", again)], clearing=True, contents=[update.ink])
    else:
        writers.mark(sale.writer, sale.mark, [Marking("updates", update.ink, update.origin)], clearing=True)
    return name


def _undo(call: Call[Confirm], sale: Sale, loaded: templates.Loaded | None) -> str:
    learned = sale.standing("updates")
    if not (learned and sale.writer):
        raise Denial(
            "not_confirmed", f"decision {sale.id!r} has no recent confirmation to undo", "check the id"
        )
    revised = dependants(loaded, learned) if loaded else []
    call.terminal.store.writers.mark(
        sale.writer, revised=[("updates", learned.revised(stands=False)), *revised]
    )
    return sale.writer.name
