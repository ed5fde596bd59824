"""Terminals sell while links are cut, brokers restart, the office is killed and false records are published.

Half of the terminals reach the office's broker directly, and half through shops' brokers that are bridged to
it. Afterwards the database must hold just what the terminals signed.
"""

import asyncio
import json
import logging
import os
import random
import resource
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from sqlalchemy import select

from penward.edge.broker.connection import Broker
from penward.edge.evidence.file import check_evidence
from penward.edge.evidence.sealing import new_key_pair
from penward.edge.office import trust
from penward.edge.office.database import open_database, reading
from penward.edge.office.tables import PLACE, evidence, records
from penward.edge.protocol.office import Cursor, Poll, SignedPoll
from penward.edge.protocol.streams import STREAMS
from penward.edge.settings import MqttSettings, load_settings
from rigs.office.postgres import Postgres
from rigs.office.process import Office
from rigs.office.tills import Till
from tests.system.fleet_rig import Cable
from tests.system.rig import Mosquitto

SHOPS, DIRECT_LINKS, PROCESSES = 5, 10, 3
DEED_EVERY_S, CUT_S, DOWN_S = 4, 10, 1  # each is a mean
# Faults and forgeries follow the terminals' deeds and not the clock, so a slow machine has as many.
FAULTS, FORGERIES_PER_DEED = 80, 0.5
SETTLE_S = 600
_CUT, _BROKER, _OFFICE, _DATABASE = (
    "links cut",
    "brokers restarted",
    "office processes killed",
    "database crashes",
)
_ROUND = [_CUT, _OFFICE, _BROKER] * 3 + [_DATABASE]


def run(folder, terminals, deeds, seed, sqlite):
    """Gives what was wrong."""
    logging.disable(logging.WARNING)  # each terminal would tell of each fault
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    return asyncio.run(Chain(folder, random.Random(seed)).run(terminals, deeds, sqlite))


class Chain:
    def __init__(self, folder, dice):
        self.folder, self.dice, self.counts = folder, dice, Counter()

    async def run(self, terminals, deeds, sqlite):
        async with AsyncExitStack() as stack:
            # Offices that wait for the database must leave a thread to start it.
            asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(32))
            await self._build(stack, terminals, sqlite)
            started_at, self.done, self.broken = time.monotonic(), 0, set(self.offices)
            self.office_starts, self.fault_every = (
                terminals * deeds // 10,
                max(1, terminals * deeds // FAULTS),
            )
            self.forger = Broker(MqttSettings(port=self.brokers[0].port), "forger")
            stack.callback(asyncio.create_task(self.forger.run()).cancel)
            async with asyncio.TaskGroup() as self.tasks:
                for till in self.tills:
                    self.tasks.create_task(self._sell(till, deeds))
            mended_at = time.monotonic()
            while (
                wrong := await asyncio.to_thread(self._compare)
            ) and time.monotonic() < mended_at + SETTLE_S:
                await asyncio.sleep(2)
            settled_s = time.monotonic() - mended_at
            wrong += ["an office process died"] * any(
                each.process.poll() is not None for each in self.offices
            )
            wrong += ["the office raised an error"] * any(
                sign in each.log.read_text() for each in self.offices for sign in ("Traceback", "it raised")
            )
            wrong += [
                f"no {kind}: run it for longer" for kind in (_CUT, _BROKER, _OFFICE) if not self.counts[kind]
            ]
            self._report(mended_at - started_at, settled_s)
            return wrong[:10]

    async def _build(self, stack, terminals, sqlite):
        centre = stack.enter_context(Mosquitto(self.folder))
        cables = [await asyncio.to_thread(Cable, centre.port) for _ in range(SHOPS + DIRECT_LINKS)]
        self.cables = list(map(stack.enter_context, cables))
        shops = [
            stack.enter_context(Mosquitto(self.folder, _bridge(number, cable.port)))
            for number, cable in enumerate(self.cables[:SHOPS])
        ]
        self.brokers = [centre, *shops]
        self.databases = [] if sqlite else [stack.enter_context(Postgres())]
        url = None if sqlite else self.databases[0].new_database()
        self.offices = [Office(self.folder / f"office-{n}", centre.port, url) for n in range(PROCESSES)]
        for office in self.offices:
            office.state.symlink_to(self.folder / "office-state")
            stack.callback(office.kill)
        (self.folder / "office-state").mkdir()
        self.engine = open_database(load_settings(self.offices[0].settings))
        stack.callback(self.engine.dispose)
        office_key = trust.office_key(self.engine).public_key().public_bytes_raw().hex()
        evidence_key, self.identity = new_key_pair()
        self.tills, self.first_keys = [], {}
        for n in range(terminals):
            port = self.dice.choice(shops if n % 2 else self.cables[SHOPS:]).port
            keys = office_key if n % 5 else None, evidence_key if n % 3 else None
            self.tills.append(till := Till(self.folder / f"till-{n}", port, *keys))
            await till.start()
            self.first_keys[till.name] = till.terminal.store.public_key
            trust.trust(self.engine, till.name, [self.first_keys[till.name]])

        async def stop_tills():
            await asyncio.gather(*(till.stop() for till in self.tills))

        stack.push_async_callback(stop_tills)

    async def _pause(self, mean_s):
        await asyncio.sleep(self.dice.expovariate(1 / mean_s))

    async def _sell(self, till, deeds):
        for _ in range(deeds):
            await self._pause(DEED_EVERY_S)
            deed = await till.act(self.dice)
            self.counts[deed] += 1
            self.done += 1
            if till.made and self.dice.random() < FORGERIES_PER_DEED:
                # Straight to the office's broker, so that it often comes before the true record of its place.
                topic, false = self._forgery(till)
                sent = self.forger.publish(f"penward/{till.name}/{topic}", msgspec.json.encode(false))
                self.counts["false messages"] += sent
            if self.done == self.office_starts:
                for office in self.offices:
                    self.tasks.create_task(self._mend(office))
            if self.done % self.fault_every == 0:
                self.tasks.create_task(self._break(_ROUND[self.done // self.fault_every % len(_ROUND)]))

    async def _break(self, kind):
        parts = {_CUT: self.cables, _BROKER: self.brokers, _OFFICE: self.offices, _DATABASE: self.databases}
        if whole := [part for part in parts[kind] if part not in self.broken]:
            self.broken.add(part := self.dice.choice(whole))
            self.counts[kind] += 1
            await asyncio.to_thread(part.cut if kind == _CUT else part.kill)
            await self._pause(CUT_S if kind == _CUT else DOWN_S)
            await self._mend(part)

    async def _mend(self, part):
        await asyncio.to_thread(part.mend if isinstance(part, Cable) else part.start)
        self.broken.remove(part)

    def _forgery(self, till):
        """A topic and a message, made from the terminal's latest record."""
        (_, stream, epoch, seq), true = next(reversed(till.made.items()))
        stranger, other = (
            Ed25519PrivateKey.generate(),
            self.dice.choice([each for each in self.tills if each is not till]),
        )
        later = msgspec.convert(true | {"seq": seq + self.dice.randrange(1, 4)}, STREAMS[stream])
        poll = Poll(acknowledges=True, cursors=[Cursor(stream, epoch, seq + 1000, seq + 1000)])
        acknowledgement = SignedPoll(terminal=till.name, poll=msgspec.json.encode(poll).decode())
        added = (
            ("time",) if stream != "decision" else ("level", "next", "prompt", "ink_sha256", "ed25519_full")
        )
        altered = [
            true | {"writer": "someone else"},
            true | {"time": "2020-01-01T00:00:00.000Z"},
            true | {"id": "another sale"},
            {name: true[name] for name in true if name not in added},  # a decision's first proof still holds
            later,
            later.signed(stranger),
            later.signed(other.terminal.store.signing_key),
        ]
        false = [(stream, record) for record in altered]
        return self.dice.choice([*false, ("office/poll", acknowledgement.signed(stranger))])

    def _compare(self):
        query = select(*records.c[PLACE], records.c.record, evidence.c.file)
        with reading(self.engine) as connection:
            joined = query.outerjoin(evidence, evidence.c.position == records.c.position)
            self.rows = connection.execute(joined).all()
        if not (wrong := self._differences(self.rows)):
            self._open_evidence()
        return wrong

    def _differences(self, rows):
        wanted = {place: (till, record) for till in self.tills for place, record in till.made.items()}
        wrong = []
        for *place, text, file in rows:
            till, made = wanted.pop(tuple(place), (None, None))
            if made is None:
                wrong.append(f"{place} is forged, or there twice")
                continue
            stored, has_evidence = json.loads(text), till.sends_evidence and bool(made.get("ink_sha256"))
            if made["writer"] in till.erased:
                proofs = dict.fromkeys(("ed25519", "ed25519_full"))  # which are signed anew, or erased
                made, stored = made | dict.fromkeys(STREAMS[place[1]].PERSONAL) | proofs, stored | proofs
                has_evidence = False
            if stored != made:
                wrong.append(f"{place} is altered, or has kept an erased name")
            if bool(file) != has_evidence:
                wrong.append(f"{place} {'lacks its' if has_evidence else 'should have no'} evidence")
        return wrong + [f"{list(place)} is missing" for place in wanted]

    def _open_evidence(self):
        for terminal, *_, text, file in self.rows:
            if file:
                ink = check_evidence(json.loads(file), [self.first_keys[terminal]]).opened(self.identity)
                assert msgspec.to_builtins(ink.record) == json.loads(text)

    def _report(self, seconds, settled_s):
        streams, counts = Counter(row.stream for row in self.rows), self.counts
        kept = sum(len(till.terminal.store.journal.latest(tuple(STREAMS), 10**6)) for till in self.tills)
        made = sum(len(till.made) for till in self.tills)
        times = os.times()
        print(f"{len(self.tills)} terminals signed {made:,} records in {seconds:.0f} s", end=" ")
        print(f"with {counts['new_key']} changes of key, {counts['erase']} erasures", end=" ")
        print(f"and {counts['reboot']} restarts. They have since forgotten {made - kept:,}.")
        print(
            ", ".join(
                f"{kind}: {counts[kind]:,}" for kind in (*dict.fromkeys(_ROUND), "false messages")
            ).capitalize()
        )
        print(f"The office holds {len(self.rows):,} ({dict(streams)}),", end=" ")
        print(f"and {sum(bool(row.file) for row in self.rows):,} evidence files.")
        print(f"The last comparison came {settled_s:.0f} s after the last fault was mended.", end=" ")
        print(
            f"The load was {os.getloadavg()[0]:.1f}; the terminals used {sum(times[:2]):.0f} s of processor."
        )


def _bridge(number, port):
    """With the topics of the office that docs/layouts.md gives."""
    topics = [f"topic penward/+/{topic} out 1" for topic in (*STREAMS, "state", "office/report")]
    bridge = f"connection shop-{number}", f"address 127.0.0.1:{port}", "topic penward/+/office/poll in 1"
    return "\n".join(("allow_anonymous true", *bridge, *topics, "cleansession true", "restart_timeout 1"))
