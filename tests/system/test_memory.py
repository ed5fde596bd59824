"""Requests that are inside every limit must fit a 512 MB board, however many come at once."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import msgspec
import numpy as np
import pytest

from penward.edge.protocol.decisions import Capture
from penward.edge.protocol.errors import Refusal
from penward.edge.store.store import Store
from penward.models.synthesis import SyntheticWriter
from tests.system.rig import Subscriber

MOST_MB = 250
CAPTURES = 3000


def peak_mb(terminal):
    return (
        int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{terminal.process.pid}/status").read_text())[1]) / 1024
    )


@pytest.fixture(scope="module")
def long_signatures():
    """7 MB of them. The first is a dot, so that the worker refuses them without building a model."""
    t = np.arange(30_000) / 250
    ink = {"t": t.tolist(), "x": np.sin(t).tolist(), "y": np.cos(t).tolist(), "contact": [True] * len(t)}
    signatures = [{"t": [0], "x": [0], "y": [0], "contact": [1]}, *[ink] * 4]
    encoded = json.dumps(signatures)
    assert 6e6 < len(encoded) < 8e6
    return encoded


def test_large_requests_and_large_pages_stay_within_bounds(broker, terminal_on, long_signatures):
    terminal = terminal_on(broker.port, 'admin = ["enrol"]')
    fields = dict.fromkeys(Capture.__struct_fields__, "") | {"source": "sent", "time_trusted": False}
    with closing(Store.open(terminal.state)) as store, store.transaction():
        for number in range(CAPTURES):
            epoch, seq = store.numbering.take("capture")
            unique = {"id": number, "epoch": epoch, "seq": seq, "context": "\U0001f58b" * 4096}
            store.journal.add(Capture(**fields | unique), None, undelivered=False)

    def by_command(number):
        with suppress(Refusal):
            terminal.ask("enrol", writer=f"c-{number}", signatures=msgspec.Raw(long_signatures))

    with terminal, Subscriber(broker.port) as till:
        till.client.unsubscribe(till.prefix + "#")
        till.client.subscribe(till.prefix + "response", qos=1)
        terminal.on_broker()
        for number in range(16):
            till.publish("admin/enrol", f'{{"id": {number}, "writer": "m", "signatures": {long_signatures}}}')
        with ThreadPoolExecutor(16) as commands:
            list(commands.map(by_command, range(16)))
        assert {till.wait("response", id=number)["error"]["code"] for number in range(16)} <= {
            "busy",
            "bad_references",
        }
        page = terminal.ask("history", stream="capture", epoch=epoch, limit=10_000)
        assert page["more"] and 200 < len(page["captures"]) < CAPTURES
        assert peak_mb(terminal) < MOST_MB


def test_a_ready_daemon_holds_little_of_the_compiler_and_still_serves(broker, terminal_on):
    with terminal_on(broker.port) as terminal:
        smaps = Path(f"/proc/{terminal.process.pid}/smaps").read_text()
        resident_kb = re.findall(r"libllvmlite.*\n(?:[A-Z].*\n)*?Rss: +(\d+)", smaps)
        assert 0 < sum(map(int, resident_kb)) < 20_000  # of about 70 MB that loading the kernels touches
        assert terminal.ask("capture", signature=SyntheticWriter(1).genuine(0).to_json())["ink_sha256"]
