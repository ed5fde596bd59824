from openapi_spec_validator import validate

from penward.edge.api.http.openapi import document
from penward.edge.protocol.actions import ACTIONS, Action
from penward.edge.service.actions.erase import erase


def test_an_action_needs_only_its_row_to_be_in_the_document(monkeypatch):
    monkeypatch.setitem(ACTIONS, "forget", Action("erase.erase", "admin"))
    described = document(("forget",))
    validate(described)
    assert described["paths"]["/v1/forget"]["post"]["summary"] == erase.__doc__
    assert described["components"]["schemas"]["ForgetResponse"]["properties"]["data"] == {"type": "object"}
