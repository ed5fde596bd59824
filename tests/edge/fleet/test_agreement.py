"""Real stores on a made-up network that loses, repeats and reorders whatever they say."""

import asyncio
import random
from contextlib import ExitStack, closing

import pytest

from penward.edge.fleet import exchange
from penward.edge.fleet import replica as replica_module
from penward.edge.fleet.keys import FleetKey
from penward.edge.fleet.membership import Membership
from penward.edge.fleet.record import Record, merge
from penward.edge.fleet.replica import Replica
from penward.edge.store import Store, snapshots
from penward.edge.store.lockout import Lockout
from penward.edge.store.writers import Enrolment

NAMES = ("ada", "bo", "cy")
TERMINALS = 4
STEPS = 250


class Till:
    """Changes its writers as the service does. A model is the text "person:enrolment:lesson"."""

    def __init__(self, folder, key, stack):
        folder.mkdir()
        self.folder = folder
        self.store = stack.enter_context(closing(Store.open(folder)))
        self.replica = Replica(self.store, folder.name)
        self.replica.set_membership(Membership(*key, complete=True))
        self._changed = []
        self.replica.changing.listen(lambda *change: self._changed.append(change))

    def entry(self, name):
        return self.replica.table.get(self.replica.key_of(name))

    def models(self, name):
        return sorted(held.model.decode() for held in self.replica.models(self.entry(name)).values())

    def state(self):
        found = {name: self.store.writers.find(name) for name in NAMES}
        return {
            name: (self.store.writers.enrolment(writer), self.models(name), writer.lockout.rejects)
            for name, writer in found.items()
            if writer
        }

    def change(self, kind, name, fresh):
        """What it would tell the others."""
        writer, writers = self.store.writers.find(name), self.store.writers
        with self.store.transaction(durable=False):
            if writer is None or kind == "enrol":
                people = {person for model in self.models(name) for person in people_in(model)}
                model = f"{'+'.join(sorted(people)) or fresh}:{fresh}:0".encode()
                enrolment = Enrolment(model, [model], {}, [])
                self.replica.note_enrolment(name, enrolment)
                writers.set_lockout(writers.put(name, enrolment), Lockout())
            elif kind == "erase":
                self.replica.note_erasure(name)
                self.store.erase(writer)
            elif kind == "unlock":
                self.replica.note_clearing(name)
                writers.set_lockout(writer, Lockout())
            elif self.replica.in_conflict(name):
                pass
            elif kind == "reject":
                self.replica.note_verdict(name, None)
                writers.set_lockout(writer, writer.lockout.after_reject(self.store.now()))
            else:
                model = f"{self.models(name)[0].rpartition(':')[0]}:{fresh}".encode()
                enrolment = Enrolment(model, [model], {}, [])
                self.replica.note_lesson(name, enrolment, undone=kind == "undo")
                writers.put(name, enrolment)
        said, self._changed = self.replica.offer(self._changed), []
        return said

    async def catch_up(self, other, answers=10_000, meanwhile=lambda: None):
        async def ask(question):
            nonlocal answers
            if (answers := answers - 1) < 0:
                raise TimeoutError
            answer = exchange.answer(other.replica, question)
            meanwhile()
            await asyncio.sleep(0)
            return answer

        try:
            await exchange.CatchUp(self.replica, ask).run()
        except* TimeoutError:
            assert answers < 0


def people_in(model):
    return set(model.partition(":")[0].split("+"))


class Shop:
    def __init__(self, folder, seed, stack):
        self.chance, key = random.Random(seed), FleetKey(bytes([seed]) * 16, bytes(32))
        self.tills = [Till(folder / f"till-{number}", key, stack) for number in range(TERMINALS)]
        self.side = dict.fromkeys(self.tills, 0)
        self.said, self.backups, self.records = [], [], [Record()]
        self.erased = set()
        self.outgrown = {till: set() for till in self.tills}
        self.held = {till: set() for till in self.tills}
        self.conflicts = self.serial = 0

    def change(self):
        till, name = self.chance.choice(self.tills), self.chance.choice(NAMES)
        kinds = ["enrol", "erase", "unlock", "reject", "confirm", "undo"]
        [kind] = self.chance.choices(kinds, [2, 2, 1, 4, 5, 1])
        if kind == "erase":
            self.erased |= {person for model in till.models(name) for person in people_in(model)}
        self.serial += 1
        self.said.append(till.change(kind, name, str(self.serial)))
        self.records.append(till.entry(name).record)
        for other in self.tills:
            if self.side[other] == self.side[till] and self.chance.random() < 0.7:
                other.replica.receive(self.said[-1])
        self.check()

    async def step(self):
        chance, luck = self.chance, self.chance.random()
        till, other = chance.sample(self.tills, 2)
        if luck < 0.45 or not self.said:
            self.change()
        elif luck < 0.55:
            self.side = {till: chance.randrange(3) for till in self.tills}
        elif luck < 0.8:
            till.replica.receive(chance.choice(self.said))
        elif luck < 0.82:
            self.backups.append((till.folder / f"backup-{len(self.backups)}", till.store.vault.key))
            snapshots.write(till.store, self.backups[-1][0])
        elif luck < 0.84 and self.backups:
            await snapshots.restore(till.store, till.replica, *chance.choice(self.backups))
        elif self.side[till] == self.side[other]:
            await till.catch_up(
                other, chance.randrange(1, 10), lambda: chance.random() < 0.2 and self.change()
            )
        self.check()

    def check(self):
        """A model that a terminal has once let go of never comes back to it."""
        for till in self.tills:
            held = {model for name in NAMES for model in till.models(name)}
            assert not held & self.outgrown[till]
            self.outgrown[till] |= self.held[till] - held
            self.held[till] = held
            self.conflicts += till.replica.table.conflict_count()

    async def heal(self):
        """By the link's rule: a terminal asks one that differs from it and is no younger."""
        for _ in range(TERMINALS):
            for till in self.tills:
                for other in self.tills:
                    ours, theirs = till.replica.table.summary(), other.replica.table.summary()
                    if ours != theirs and theirs.age >= ours.age:
                        await till.catch_up(other)
        self.check()


@pytest.mark.parametrize("seed", range(12))
def test_random_partitions_repeats_and_reordering_end_in_agreement(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(exchange, "random", random.Random(seed))

    async def run():
        for _ in range(STEPS):
            await shop.step()
        await shop.heal()

    with ExitStack() as stack:
        shop = Shop(tmp_path, seed, stack)
        asyncio.run(run())
        first, *others = shop.tills
        for other in others:
            assert other.state() == first.state()
            assert other.replica.table.summary() == first.replica.table.summary()
        for name in NAMES:
            assert not any(people_in(model) & shop.erased for model in first.models(name))
            if writer := first.store.writers.find(name):
                assert writer.lockout.rejects == first.entry(name).record.rejects
        assert shop.erased and shop.conflicts, "the run was too tame to show anything"

    for _ in range(300):
        a, b, c = shop.chance.choices(shop.records, k=3)
        assert merge(a, b) == merge(b, a) == merge(merge(a, b), a)
        assert merge(merge(a, b), c) == merge(a, merge(b, c))


def test_catching_up_goes_page_by_page_and_then_fetches_only_what_differs(tmp_path, monkeypatch):
    monkeypatch.setattr(exchange, "MAX_KEYS", 3)
    monkeypatch.setattr(replica_module, "BATCH_BYTES", 30)
    with ExitStack() as stack:
        key = FleetKey.make()
        old, new = (Till(tmp_path / name, key, stack) for name in ("old", "new"))
        for number in range(600):
            old.change("enrol", f"writer {number}", str(number))
        asyncio.run(new.catch_up(old))
        assert new.store.writers.count() == 600

        old.change("confirm", "writer 7", "lesson")
        asyncio.run(new.catch_up(old, answers=3))
        assert new.models("writer 7") == ["7:7:lesson"]
        assert new.replica.table.summary() == old.replica.table.summary()
