"""The evidence file of a decision or capture."""

from typing import Any

from penward.edge.evidence.file import evidence_file
from penward.edge.protocol.errors import Mistake
from penward.edge.protocol.requests import Id, Request
from penward.edge.service.call import Call
from penward.edge.service.sales import Sale


class Evidence(Request, frozen=True, kw_only=True):
    decision: Id


async def evidence(call: Call[Evidence]) -> dict[str, Any]:
    store, sale = call.terminal.store, Sale.find(call.terminal, call.request.decision)
    if not (sale.signed and sale.position):
        raise Mistake(
            "unknown_decision", f"this terminal has no decision or capture {sale.id!r}", sale.no_ink().advice
        )
    kept = store.journal.evidence(sale.position)
    call.audit_alone(action="export evidence", writer=sale.signed.writer, decision=sale.id)
    return evidence_file(sale.signed, kept, store.signing_key, store.key_changes)
