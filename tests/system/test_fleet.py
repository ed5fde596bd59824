"""Three daemons on two bridged Mosquittos, and two terminals with no network at all."""

import base64
import json
import shutil
from contextlib import ExitStack

import pytest

from penward.edge.protocol.errors import Refusal
from penward.models import WriterModel
from penward.models.synthesis import SyntheticWriter
from tests.system.fleet_rig import Listener, bridged_brokers, in_step
from tests.system.rig import Terminal, eventually

ADA, BO, CY, DI, TWIN = "Ada Lovelace", "Bo Peep", "Cy Twombly", "Di Prima", "John Smith"


def enrol(till, name, seed):
    references = [SyntheticWriter(seed).genuine(number).to_json() for number in range(5)]
    till.ask("enrol", writer=name, signatures=references)


def verify(till, name, seed, number):
    return till.ask("verify", writer=name, signature=SyntheticWriter(seed).genuine(number).to_json())


def confirm(till, name, seed, number):
    till.ask("confirm", decision=verify(till, name, seed, number)["id"])


def references(till):
    return {entry["writer"]: entry["references"] for entry in till.ask("writers", details=True)["writers"]}


def learned(till, name):
    model = WriterModel.from_bytes(base64.b64decode(till.ask("model", writer=name)))
    return {update.ink for update in model.updates}


def test_three_tills_agree_through_a_cut_bridge_a_lost_broker_and_replayed_messages(
    tmp_path, mosquitto_installed
):
    with ExitStack() as stack:
        shop, office, cable = bridged_brokers(tmp_path, stack)
        listener = stack.enter_context(Listener(shop.port))
        a, b, c = tills = [
            stack.enter_context(Terminal(tmp_path / name, f"[mqtt]\nport = {broker.port}", name))
            for name, broker in (("a", shop), ("b", shop), ("c", office))
        ]
        key = a.ask("fleet/create")["key"]
        b.ask("fleet/join", key=key), c.ask("fleet/join", key=key)

        enrol(a, ADA, 1), enrol(a, BO, 1), enrol(a, CY, 1)
        in_step(*tills)
        assert verify(c, ADA, 1, 10)["outcome"] == "accept"
        # The lockout follows the sketch of that accept down the same bridge.
        assert [verify(c, CY, 500, number)["outcome"] for number in range(5)] == ["reject"] * 5
        eventually(lambda: b.ask("writer", writer=CY)["locked"])
        assert verify(b, ADA, 1, 10)["reason"] == "replay"
        b.ask("unlock", writer=CY)
        in_step(*tills)

        cable.cut()
        enrol(a, DI, 1), enrol(a, TWIN, 1), enrol(c, TWIN, 2), enrol(c, "far away", 2)
        confirm(b, ADA, 1, 11), confirm(c, ADA, 1, 12), confirm(c, ADA, 1, 13)
        a.ask("erase", writer=BO), confirm(c, BO, 1, 14)
        c.ask("erase", writer=CY), confirm(b, CY, 1, 15)
        in_step(a, b)
        assert set(references(b)) == {ADA, CY, DI, TWIN}
        assert set(references(c)) == {ADA, BO, TWIN, "far away"}
        taught = learned(b, ADA) | learned(c, ADA)
        assert len(taught - learned(b, ADA)) == 2 and len(taught - learned(c, ADA)) == 1
        b.kill(), office.kill()  # one misses what follows, and the other forgets all that it had
        office.start(), cable.mend()
        in_step(a, c)
        b.start()
        in_step(*tills)

        said = list(listener.heard)
        for topic, payload in reversed(said):
            listener.publish(topic, payload)
        listener.publish(said[0][0], said[0][1][:-1])
        eventually(lambda: all(till.ask("fleet/status")["unreadable_messages"] for till in tills))
        for till in tills:
            assert set(references(till)) == {ADA, DI, TWIN, "far away"}
            assert learned(till, ADA) == taught
            assert till.ask("fleet/status")["conflicts"] == [{"writer": TWIN, "terminals": ["a", "c"]}]
            log = till.log.read_text()
            assert "conflict" in log and "Traceback" not in log and TWIN not in log
        with pytest.raises(Refusal, match="enrolled separately"):
            verify(b, TWIN, 1, 16)
        assert f"conflict: {TWIN} was enrolled on a and c" in b.cli("fleet", "status").stdout

        seen = b"".join(topic.encode() + payload for topic, payload in said)
        assert len(seen) > 20_000
        for secret in (ADA, BO, CY, DI, TWIN, key):
            assert secret.encode() not in seen
        assert base64.b64decode(a.ask("model", writer=DI))[200:216] not in seen


def test_terminals_with_no_network_or_daemon_share_by_file(tmp_path, enrolled_state):
    here, there, file = Terminal(tmp_path / "here"), Terminal(tmp_path / "there"), tmp_path / "writers.fleet"
    shutil.copytree(enrolled_state, here.state)
    assert there.json("fleet", "join", stdin="not a key")["error"]["code"] == "bad_fleet_key"
    key = here.json("fleet", "create")["key"]
    assert here.json("fleet", "export", file)["records"] == 1
    assert base64.b64decode(here.ask("model", writer="ada"))[200:216] not in file.read_bytes()
    assert there.json("fleet", "import", file)["error"]["code"] == "no_fleet"
    assert there.cli("fleet", "join", stdin=f"{key}\n").returncode == 0
    assert there.json("fleet", "import", file) == {"changed": 1, "conflicts": 0}
    assert verify(there, "ada", 1, 5)["outcome"] == "accept"
    assert key not in json.dumps(there.ask("fleet/status"))
