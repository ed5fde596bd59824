"""Daemons on two bridged Mosquittos, as keys change, terminals are lost, and peers misbehave."""

import random
from contextlib import ExitStack
from functools import cache

import msgspec
import pytest

from penward.edge.cli.checkup import check_up
from penward.edge.fleet.keys import FleetKey
from penward.edge.fleet.messages import AskGroups, Beacon, Body, Changes, Envelope, Keys
from penward.edge.protocol.errors import Refusal
from penward.edge.service.worker import stored_form
from penward.edge.store.digests import Summary
from penward.edge.store.record import Record
from penward.edge.store.records import Change, key_of
from penward.models import enrol
from penward.models.synthesis import SyntheticWriter
from tests.system import rig
from tests.system.fleet_rig import Listener, bridged_brokers, in_step
from tests.system.rig import Terminal, eventually

HAND = SyntheticWriter(1)
PACKET_BYTES = 128 * 1024


@cache
def model():
    return stored_form(enrol([HAND.genuine(number) for number in range(5)]))


def add(till, name, stored=None):
    till.ask("store_model", writer=name, stored=msgspec.to_builtins(stored or model()))


def verify(till, name, number):
    return till.ask("verify", writer=name, signature=HAND.genuine(number).to_json())


def ready(till):
    eventually(till._ready)
    return till


def names(till):
    return {entry["writer"] for entry in till.ask("writers")["writers"]}


def fleet(till):
    return till.ask("status")["fleet"]


def faults(till):
    """What `doctor` finds wrong, by check."""
    return {finding.check: finding.detail for finding in check_up(till.settings, 0) if not finding.ok}


def opened(key, listener):
    """All that was said under a key, as whoever holds it can read it."""
    for topic, payload in list(listener.heard):
        if content := key.unseal(listener.prefix + topic, payload):
            envelope = msgspec.msgpack.decode(content, type=Envelope)
            if envelope.terminal != "odd":
                yield envelope, msgspec.msgpack.decode(envelope.content, type=Body)


class Chain:
    """`a` and `b` are on the shop's broker, and `c` and `d` across the bridge."""

    def __init__(self, folder, stack):
        self.shop, self.office, self.cable = bridged_brokers(folder, stack, f"max_packet_size {PACKET_BYTES}")
        self.folder, self._stack = folder, stack
        brokers = zip("abcd", (self.shop, self.shop, self.office, self.office), strict=True)
        self.tills = [self.launch(name, name, broker) for name, broker in brokers]
        model()
        for till in self.tills:
            ready(till).on_broker()

    def launch(self, folder, name, broker):
        till = Terminal(self.folder / folder, f"[mqtt]\nport = {broker.port}", name)
        self._stack.callback(till.kill)
        till.launch()
        return till


@pytest.fixture(scope="module")
def daemons(tmp_path_factory, mosquitto_installed):
    if not isinstance(rig.Mosquitto, type):
        pytest.skip("its bridge is set up for two Mosquittos")
    with ExitStack() as stack:
        yield Chain(tmp_path_factory.mktemp("chain"), stack)


@pytest.fixture
def chain(daemons):
    """In a new fleet that has no writers."""
    daemons.cable.mend()
    for till in daemons.tills:
        if fleet(till):
            till.ask("fleet/leave")
        for name in names(till):
            till.ask("erase", writer=name)
    daemons.key = FleetKey.parse(daemons.tills[0].ask("fleet/create")["key"])
    for till in daemons.tills[1:]:
        till.ask("fleet/join", key=daemons.key.text)
    eventually(lambda: all(len(till.ask("fleet/status")["members"]) == 3 for till in daemons.tills))
    yield daemons
    for till in daemons.tills:
        assert "Traceback" not in till.log.read_text()


def test_a_till_that_missed_a_rekey_stops_accepting_and_a_spare_tells_the_lost_one_nothing(chain):
    a, missed, spare, lost = chain.tills
    add(a, "ada")
    in_step(*chain.tills)
    backup = chain.folder / "before-rekey"
    assert a.cli("backup", backup, stdin="a long passphrase\n").returncode == 0
    chain.cable.cut()  # so the lost terminal and the spare hear nothing of the new key
    new_key = a.ask("fleet/rekey")["key"]
    a.ask("erase", writer="ada")
    eventually(lambda: fleet(missed)["key"] == "retired")
    assert "new key" in faults(missed)["fleet"]
    with pytest.raises(Refusal, match="verifies nobody"):
        verify(missed, "ada", 10)
    missed.ask("fleet/join", key=new_key)
    eventually(lambda: not names(missed))

    spare.kill()
    spare = chain.tills[2] = ready(chain.launch("spare", "c", chain.office)).on_broker()
    with Listener(chain.office.port) as listener:
        assert spare.cli("restore", backup, stdin="a long passphrase\n").returncode == 0
        add(spare, "bo"), add(lost, "cy")
        eventually(lambda: "cy" in names(spare))
        said = {type(body) for envelope, body in opened(chain.key, listener) if envelope.terminal == "c"}
    assert said and not said & {Changes, Beacon}
    assert "bo" not in names(lost) and "backup" in faults(spare)["fleet"]
    chain.cable.mend()
    eventually(lambda: fleet(spare)["key"] == fleet(lost)["key"] == "retired")


def test_a_revocation_reaches_members_here_and_behind_a_cut_bridge_but_not_the_stolen_one(chain):
    a, b, c, stolen = chain.tills
    add(a, "di")
    in_step(*chain.tills)
    chain.cable.cut()
    assert verify(a, "di", 10)["outcome"] == "accept"
    with Listener(chain.office.port) as listener:
        revoked = a.ask("fleet/revoke", terminal="d")
        eventually(lambda: fleet(b)["id"] == revoked["id"])
        add(b, "newcomer")
        chain.cable.mend()
        in_step(a, b, c)
        eventually(lambda: fleet(stolen)["key"] == "retired")
        assert not any(
            change.name == "newcomer"
            for _, body in opened(chain.key, listener)
            for change in getattr(body, "changes", ())
        )
    assert fleet(c)["id"] == revoked["id"] != fleet(stolen)["id"]
    assert (names(c), names(stolen)) == ({"di", "newcomer"}, {"di"})
    assert verify(c, "di", 10)["reason"] == "replay"


def test_a_peer_that_talks_nonsense_ends_no_daemon(chain):
    a, b, *_ = chain.tills

    def say(body, sender="odd", number=b""):
        topic, content = f"{chain.key.id}/to/a", msgspec.msgpack.encode(body)
        envelope = msgspec.msgpack.encode(Envelope(sender, b"process", 0, 0, 1, number, content))
        listener.publish(topic, chain.key.seal(listener.prefix + topic, envelope))

    def questions():
        return [envelope for envelope, body in opened(chain.key, listener) if body == AskGroups()]

    with Listener(chain.shop.port) as listener:
        in_step(*chain.tills)
        listener.heard.clear()
        say(["Changes", [[b"key", "eve", "not a record"]]])
        say(Changes([Change(key_of("flo"), None, Record(clock=2**64 - 1))]))  # which no stamp could follow
        say(Beacon(Summary(1, 2**62)))
        say(Keys({}, None), number=eventually(questions)[0].number)
        eventually(lambda: "Keys is no answer to AskGroups" in a.log.read_text())
        assert fleet(a)["unreadable_messages"] >= 1
    add(a, "flo")
    eventually(lambda: names(b) == {"flo"})


def test_a_writer_far_larger_than_a_packet_crosses_the_bridge(chain):
    a, _, c, d = chain.tills
    d.ask("fleet/leave")
    long = msgspec.structs.replace(model(), model=random.Random(0).randbytes(5 * PACKET_BYTES))
    add(a, "long-winded", long)
    eventually(lambda: names(c))  # as it is announced
    d.ask("fleet/join", key=chain.key.text)
    in_step(a, c, d)  # and as it is asked for
    assert d.ask("check") == {"without_model": []} and names(d) == {"long-winded"}


@pytest.mark.parametrize("side", ["office", "shop"])
def test_two_terminals_with_one_name_are_named_by_the_log_and_by_doctor(chain, side):
    """On one broker they push each other off. Across a bridge, only the fleet's messages show it."""
    original = chain.tills[1] if side == "office" else chain.tills[0]
    twin = ready(chain.launch(f"twin-{side}", original.name, getattr(chain, side)))
    twin.ask("fleet/join", key=chain.key.text)
    for till in (original, twin):
        eventually(lambda till=till: till.ask("status")["name_clash"])
        assert f"also called {original.name}" in faults(till)["broker"]
        assert "give each its own `terminal`" in till.log.read_text()
    twin.kill()
