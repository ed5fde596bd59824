"""Real stores on a made-up network that loses, repeats and reorders whatever they say, with wrong clocks."""

import asyncio
import random
from contextlib import ExitStack, closing

import pytest

from penward.edge.fleet import exchange
from penward.edge.fleet import member as member_module
from penward.edge.fleet.keys import FleetKey
from penward.edge.fleet.member import Member
from penward.edge.fleet.membership import Membership
from penward.edge.fleet.messages import AskGroups, Changes, Groups, Keys
from penward.edge.store import record as record_module
from penward.edge.store import writers as writers_module
from penward.edge.store.record import Basis, Mark, Record, merge
from penward.edge.store.restore import Restore
from penward.edge.store.store import Store
from penward.edge.store.writers import Marking, StoredModel

NAMES = ("ada", "bo", "cy")
TERMINALS = 4
STEPS = 200


class Till:
    """Changes its writers as the service does. A model is the text "people:serial", and an ink its serial."""

    def __init__(self, folder, key, stack):
        folder.mkdir()
        self.folder = folder
        self.store = stack.enter_context(closing(Store.open(folder)))
        self.writers = self.store.writers
        self.member = Member(self.store, folder.name)
        self.member.become(Membership.by_hand(key, None))
        self._changed = []
        self.writers.changed.listen(self._changed.append)

    def models(self, name):
        writer = self.writers.find(name)
        return sorted(held.model.decode() for held in self.writers.enrolled_models(writer)) if writer else []

    def inks(self, name):
        writer = self.writers.find(name)
        return (
            {ink for _, ink in self.writers.contents(writer, writer.record.standing("updates"))}
            if writer
            else set()
        )

    def state(self):
        rejects = {listing.name: listing.lockout.rejects for listing in self.writers.roll.page(0, 10)}
        return rejects, {
            name: (self.writers.record(name), self.models(name), self.inks(name)) for name in NAMES
        }

    def change(self, kind, name, fresh):
        """What it would tell the others."""
        writer, content = self.writers.find(name), fresh.encode()
        with self.store.transaction(durable=False):
            if writer is None or kind == "enrol":
                people = {person for model in self.models(name) for person in people_in(model)}
                model = f"{'+'.join(sorted(people)) or fresh}:{fresh}".encode()
                stored = StoredModel(model, [model], {}, [])
                self.writers.enrol(name, stored, self.folder.name, retired=[b"sketch " + content])
            elif kind == "erase":
                self.writers.erase(name)
            elif kind == "unlock":
                self.writers.mark(writer, clearing=True)
            elif kind == "undo":
                undone = [
                    ("updates", mark.revised(stands=False)) for mark in writer.record.standing("updates")[-1:]
                ]
                self.writers.mark(writer, revised=undone)
            elif kind == "vouch":
                vouched = [
                    ("updates", mark._replace(origin="confirmed"))
                    for mark in writer.record.standing("updates")[:1]
                ]
                self.writers.mark(writer, revised=vouched)
            elif not writer.record.rivals:
                origin = random.Random(fresh).choice(["accepted", "confirmed", record_module.UNJUDGED])
                self.writers.mark(writer, content, [Marking(kind, content, origin)])
        said, self._changed[:] = list(self._changed), []
        return said

    async def catch_up(self, other, answers=10_000, meanwhile=lambda: None):
        async def ask(question):
            nonlocal answers
            if (answers := answers - 1) < 0:
                raise TimeoutError
            answer = exchange.answer(other.member, question)
            meanwhile()
            await asyncio.sleep(0)
            return answer

        try:
            await exchange.CatchUp(self.member, ask).run()
        except* TimeoutError:
            assert answers < 0

    def restore(self, path, key):
        with closing(Store(path, key)) as backup:
            for _ in Restore(backup, self.store).steps("writers"):
                pass


def people_in(model):
    return set(model.partition(":")[0].split("+"))


class Shop:
    def __init__(self, folder, seed, stack):
        self.chance, self.key = random.Random(seed), FleetKey(bytes([seed]) * 16, bytes(32))
        self.tills = [Till(folder / f"till-{number}", self.key, stack) for number in range(TERMINALS)]
        self.side = dict.fromkeys(self.tills, 0)
        self.said, self.backups, self.records = [], [], [Record()]
        self.erased, self.replaced, self.undone = set(), set(), set()
        self.outgrown = {till: set() for till in self.tills}
        self.held = {till: set() for till in self.tills}
        self.conflicts = self.serial = 0

    def change(self):
        till, name = self.chance.choice(self.tills), self.chance.choice(NAMES)
        kinds = ["enrol", "erase", "unlock", "rejects", "accepts", "updates", "undo", "vouch", "captures"]
        [kind] = self.chance.choices(kinds, [3, 2, 1, 3, 2, 8, 3, 2, 1])
        models, inks = set(till.models(name)), till.inks(name)
        self.serial += 1
        self.said.append(till.change(kind, name, str(self.serial)))
        self.erased |= {person for model in models for person in people_in(model) if kind == "erase"}
        self.replaced |= models if kind == "enrol" else set()
        self.undone |= inks - till.inks(name) if kind == "undo" else set()
        self.records += [till.writers.record(name), *(change.record for change in self.said[-1])]
        for other in self.tills:
            if self.side[other] == self.side[till] and self.chance.random() < 0.7:
                other.member.receive(self.said[-1], whole_only=True)
        self.check()

    def back_up(self, till):
        self.backups.append((till.folder / f"backup-{len(self.backups)}", till.store.vault.key))
        till.store.write_copy(self.backups[-1][0])

    async def step(self):
        chance, luck = self.chance, self.chance.random()
        till, other = chance.sample(self.tills, 2)
        if luck < 0.5 or not self.said:
            self.change()
        elif luck < 0.58:
            self.side = {till: chance.randrange(3) for till in self.tills}
        elif luck < 0.76:
            till.member.receive(chance.choice(self.said), whole_only=True)
        elif luck < 0.79:
            self.back_up(till)
        elif luck < 0.84 and self.backups:
            till.restore(*chance.choice(self.backups))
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
            self.conflicts += till.writers.roll.conflict_count()

    async def heal(self):
        """By the link's rule: a terminal asks one that differs from it and is no younger."""
        for _ in range(TERMINALS):
            for till in self.tills:
                for other in self.tills:
                    ours, theirs = till.writers.digests.summary(), other.writers.digests.summary()
                    if ours != theirs and theirs.age >= ours.age:
                        await till.catch_up(other)
        self.check()


@pytest.mark.parametrize("seed", range(8))
def test_any_order_of_changes_partitions_backups_and_restores_ends_the_same(tmp_path, monkeypatch, seed):
    dates = random.Random(seed)
    monkeypatch.setattr(exchange, "random", random.Random(seed))
    monkeypatch.setattr(
        writers_module, "_stamp", lambda record: record.stamp(10**12 + dates.randrange(10**7))
    )
    for window in record_module.WINDOWS:  # small, so that marks are pushed out
        monkeypatch.setitem(
            record_module.WINDOWS, window, (2, 2) if window in record_module.LEARNED else (4, 2)
        )

    async def run():
        for _ in range(STEPS):
            await shop.step()
        for till in shop.tills:
            shop.back_up(till)
        await shop.heal()

    with ExitStack() as stack:
        shop = Shop(tmp_path, seed, stack)
        asyncio.run(run())
        spare = Till(tmp_path / "spare", shop.key, stack)
        for backup in shop.chance.sample(shop.backups, len(shop.backups)):
            spare.restore(*backup)
        for till in shop.tills:
            assert till.state() == spare.state()
            assert till.writers.digests.summary() == spare.writers.digests.summary()
        for name in NAMES:
            assert not any(
                people_in(model) & shop.erased or model in shop.replaced for model in spare.models(name)
            )
            assert not spare.inks(name) & shop.undone
        assert shop.erased and shop.undone and shop.conflicts, "the run was too tame to show anything"

    for _ in range(300):
        a, b, c = shop.chance.choices(shop.records, k=3)
        assert merge(a, b) == merge(b, a) == merge(merge(a, b), a) == merge(a, b.beyond(a))
        assert merge(merge(a, b), c) == merge(a, merge(b, c))


def test_two_people_who_gathered_captures_apart_under_one_name_are_a_conflict():
    def gathered(stamp, *captures):
        return Record().enrolment(Basis((1,), b"model %d" % stamp, "till", stamp, "", captures), "gathered")

    assert merge(gathered(1, b"a", b"b", b"c"), gathered(2, b"x", b"y", b"z")).rivals
    assert not merge(gathered(1, b"a", b"b", b"c"), gathered(2, b"a", b"b", b"z")).rivals


def test_an_undone_confirmation_inside_a_released_model_stays_undone_however_much_is_learned():
    inside = Mark(7, b"sale", b"forged", 0, "confirmed")
    record = Record().enrolment(Basis((), b"model", "till", 1, confirmed=(inside,)), "sketches")
    record = merge(record, record.marking(10**12, [("updates", inside.revised(stands=False))]))
    for stamp in range(10**12, 10**12 + 50):
        record = merge(record, record.marking(stamp, [("updates", Mark(stamp, b"", b"%d" % stamp))]))
    assert record.withdrawn == {b"forged"}


@pytest.fixture
def pair(tmp_path):
    with ExitStack() as stack:
        key = FleetKey.make()
        yield [Till(tmp_path / name, key, stack) for name in ("old", "new")]


def test_catching_up_goes_page_by_page_and_then_fetches_only_what_differs(pair, monkeypatch):
    monkeypatch.setattr(exchange, "MAX_KEYS", 3)
    monkeypatch.setattr(member_module, "BATCH_BYTES", 300)
    old, new = pair
    for number in range(400):
        old.change("enrol", f"writer {number}", str(number))
    asyncio.run(new.catch_up(old))
    assert new.writers.roll.count() == 400

    old.change("updates", "writer 7", "ink")
    asyncio.run(new.catch_up(old, answers=3))
    assert new.inks("writer 7") == {b"ink"}
    assert new.writers.digests.summary() == old.writers.digests.summary()


@pytest.mark.parametrize(
    "wrong", [Changes([]), Keys({b"key": 1}, -1), Keys({b"key": 1}, None), Groups({0: 1})]
)
def test_a_peer_that_answers_amiss_ends_the_exchange_and_nothing_else(pair, wrong):
    async def ask(question):
        return Groups({0: 1}) if isinstance(question, AskGroups) else wrong

    with pytest.RaisesGroup(exchange.BadAnswerError):
        asyncio.run(exchange.CatchUp(pair[0].member, ask).run())
