"""The picture of an earlier signature, while its ink is held."""

from typing import Any

from penward.edge.protocol.requests import Id, Picture, Request
from penward.edge.service.call import Call
from penward.edge.service.sales import Sale, load_if_enrolled
from penward.edge.service.signing import picture


class Receipt(Request, frozen=True, kw_only=True):
    decision: Id
    picture: Picture = "svg"
    picture_width: int | None = None
    reference: bool = False  # also draw the writer's most typical reference, to compare it with


async def receipt(call: Call[Receipt]) -> dict[str, Any]:
    request = call.request
    sale = Sale.find(call.terminal, request.decision)
    pictures = {"picture": picture(sale.any_ink(), request.picture, request.picture_width)}
    if request.reference and (loaded := await load_if_enrolled(call.terminal, sale.writer)):
        pictures["reference"] = picture(loaded.model.references[0], request.picture, request.picture_width)
        sale = Sale.find(call.terminal, request.decision)  # they may have been erased meanwhile
    name = sale.signed.writer if sale.signed else sale.writer and sale.writer.name
    call.audit_alone(action="view ink", writer=name, decision=request.decision)
    return {"decision": request.decision, **pictures}
