"""For a page that takes the ink itself: the refusal that a request would meet, before anyone has signed."""

from typing import Any, Literal

from penward.edge.protocol.requests import AboutWriter
from penward.edge.service import templates
from penward.edge.service.actions.enrol import check_name
from penward.edge.service.actions.verify import refuse_if_barred
from penward.edge.service.call import Call


class Precheck(AboutWriter, frozen=True, kw_only=True):
    action: Literal["verify", "enrol"]


async def precheck(call: Call[Precheck]) -> dict[str, Any]:
    terminal, name = call.terminal, call.request.writer
    if call.request.action == "enrol":
        check_name(terminal, name, replace=False)
    else:
        refuse_if_barred(terminal, name)
        await templates.load(terminal, name)
    return {}
