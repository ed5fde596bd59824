"""Home Assistant's discovery messages, which point its sensors at `state` and `status`."""

import hashlib
import re
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any, get_args

import msgspec

from penward.models.verdict import Outcome

_NOT_IN_A_NODE_ID = re.compile(r"[^a-zA-Z0-9_-]")


def discovery(terminal: str, prefix: str) -> Iterator[tuple[str, bytes]]:
    """The topic and payload for each entity. They hold no writer and no sale."""
    node, release = _node_id(terminal), version("penward")
    shared = {
        "device": {
            "identifiers": [f"penward_{node}"],
            "name": f"Penward {terminal}",
            "model": "Signature terminal",
            "sw_version": release,
        },
        "origin": {"name": "Penward", "sw_version": release},
    }
    for component, key, entity in _entities(prefix):
        config = entity | shared | {"unique_id": f"penward_{node}_{key}"}
        yield f"homeassistant/{component}/{node}/{key}/config", msgspec.json.encode(config)


def _entities(prefix: str) -> Iterator[tuple[str, str, dict[str, Any]]]:
    def reading(name: str, topic: str, value: str, **more: str) -> dict[str, Any]:
        return {"name": name, "state_topic": prefix + topic, "value_template": f"{{{{ {value} }}}}", **more}

    def sensor(key: str, name: str, topic: str, value: str, **more: str) -> tuple[str, str, dict[str, Any]]:
        online = {"topic": prefix + "state", "value_template": "{{ value_json.state }}"}
        return "sensor", key, reading(name, topic, value, **more) | {"availability": [online]}

    connectivity = {"device_class": "connectivity", "payload_on": "online", "payload_off": "offline"}
    yield "binary_sensor", "online", reading("Online", "state", "value_json.state", **connectivity)
    yield sensor("pad", "Pad", "state", "value_json.pad")
    counted = {"state_class": "total_increasing"}  # so Home Assistant takes a drop as a restart
    for outcome in get_args(Outcome):
        yield sensor(
            outcome, f"Decisions to {outcome}", "status", f"value_json.decisions.{outcome}", **counted
        )
    yield sensor("errors", "Errors", "status", "value_json.errors.values() | sum", **counted)
    for key in ("writers", "undelivered"):
        yield sensor(key, key.title(), "status", f"value_json.{key}", state_class="measurement")


def _node_id(terminal: str) -> str:
    """The terminal's name where Home Assistant allows it, so that an access list can grant it by `%u`."""
    plain = _NOT_IN_A_NODE_ID.sub("_", terminal)
    return plain if plain == terminal else f"{plain}-{hashlib.sha256(terminal.encode()).hexdigest()[:8]}"
