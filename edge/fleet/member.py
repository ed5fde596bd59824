"""This terminal as a member of its fleet, whatever carries the messages."""

import logging
import os
import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec.structs import replace

from penward.edge.fleet.keys import FleetKey
from penward.edge.fleet.membership import Membership
from penward.edge.fleet.messages import Hello, Retired
from penward.edge.protocol.errors import Denial
from penward.edge.protocol.events import Event
from penward.edge.store.record import Record
from penward.edge.store.records import Change, Entry
from penward.edge.store.store import FLEET, Store
from penward.edge.store.vault import KEY_BYTES

log = logging.getLogger(__name__)

# What is read, sent or stored in one go, and so the most that a customer's request can wait behind.
BATCH_RECORDS = 64
BATCH_BYTES = 64 * 1024

RETIRED = Denial(
    "key_retired",
    "the fleet has a new key, so this terminal hears of no erasure and verifies nobody",
    "run `penward fleet join` with the new key",
)

Held = tuple[bytes, Record, set[bytes]]  # a key, the record that a terminal has, and the attachments it lacks


@dataclass
class Contact:
    """What the link has heard of the other terminals. Times are monotonic."""

    heard_at: float | None = None
    agreed_at: float | None = None
    namesake_at: float | None = None
    catching_up_with: str | None = None
    unreadable: int = 0


class Member:
    def __init__(self, store: Store, terminal: str) -> None:
        self.store = store
        self.terminal = terminal
        self.contact = Contact()
        self.rekeyed: Event[[]] = Event()  # the keys have changed, or what may be done with them
        self.membership = _membership_of(store)
        if self.membership and not self.membership.identity:  # it joined under release 0.1.0
            self.become(replace(self.membership, identity=os.urandom(KEY_BYTES)))

    @property
    def key(self) -> FleetKey | None:
        return self.membership.key if self.membership else None

    @property
    def retired(self) -> bool:
        return bool(self.membership and self.membership.retired)

    def in_fleet(self) -> tuple[Membership, FleetKey]:
        if not (self.membership and self.key):
            advice = "run `penward fleet create`, or `penward fleet join` with a fleet's key"
            raise Denial("no_fleet", "this terminal is in no fleet", advice)
        return self.membership, self.key

    def describe(self) -> dict[str, Any] | None:
        """Terminals that show one `digest` hold the same writers."""
        if not (self.membership and self.key):
            return None
        heard_at = self.contact.heard_at
        return {
            "id": self.key.id,
            "key": "retired" if self.retired else "unconfirmed" if self.membership.unconfirmed else "current",
            "digest": f"{self.store.writers.digests.summary().digest:016x}",
            "conflicts": self.store.writers.roll.conflict_count(),
            "last_heard_s": None if heard_at is None else round(time.monotonic() - heard_at),
            "catching_up_with": self.contact.catching_up_with,
            "unreadable_messages": self.contact.unreadable,
        }

    def become(self, membership: Membership) -> None:
        earlier = self.membership
        if membership == earlier:
            return
        try:
            with self.store.transaction():
                if not earlier or earlier.salt != membership.salt:
                    self.store.writers.join(membership.salt)
                self.store.put_secret(FLEET, msgspec.msgpack.encode(membership))
        except BaseException:
            self.store.writers.digests.salt = earlier.salt if earlier else None
            raise
        self.membership = membership
        if not earlier or earlier != replace(
            membership, peers=earlier.peers, revocations=earlier.revocations
        ):
            self.contact = Contact()
            self.rekeyed()

    def restore(self, backup: Store, is_ours: bool) -> None:
        """Take a backup's fleet key if there is none here. Another terminal's identity is never taken."""
        saved, ours = _membership_of(backup), self.membership
        if saved and ours and saved.salt != ours.salt:
            raise Denial(
                "other_fleet",
                "this backup was made in another fleet",
                "restore it into an empty state folder",
            )
        if saved and (not ours or (ours.secret and ours.secret in saved.former)):
            identity = (is_ours and saved.identity) or os.urandom(KEY_BYTES)
            self.become(replace(saved, identity=identity, unconfirmed=bool(saved.secret)))

    def hello(self, with_peers: bool = False) -> Hello:
        membership, key = self.in_fleet()
        peers = {membership.public_key: self.terminal} | (membership.peers if with_peers else {})
        return Hello(key.id, peers, membership.revocations)

    def retirement(self, for_name: str | None = None) -> Retired:
        membership, _ = self.in_fleet()
        return Retired(membership.public_key, membership.grants(for_name))

    def meet(self, hello: Hello) -> bool:
        """Note who holds the current key, and say whether anyone was new."""
        membership, _ = self.in_fleet()
        self.become(met := membership.knowing(hello.peers, hello.revocations))
        return met.peers != membership.peers

    def hear_retirement(self, under: FleetKey, retired: Retired) -> None:
        membership, _ = self.in_fleet()
        self.become(told := membership.told_of_retirement(under, retired.giver, retired.grants))
        if told.retired and not membership.retired:
            log.error("%s", RETIRED)
        elif told.secret != membership.secret:
            log.info("a terminal was revoked, and this one has the fleet's new key")

    def held(self, key: bytes) -> Held:
        records, tag = self.store.writers.records, self.store.vault.tag(key)
        record = entry.record if (entry := records.salvage(tag)) else Record()
        return key, record, record.attachments - records.held(tag)

    def offer(self, held: Iterable[Held]) -> list[Change]:
        """Changes for a terminal that holds these records: as many as fit in a batch, from the first."""
        changes, size, writers = [], 0, self.store.writers
        for key, theirs, they_lack in held:
            entry = writers.records.salvage(self.store.vault.tag(key)) or Entry(key, None, Record())
            changes.append(writers.offer(entry, theirs, they_lack))
            if (size := size + len(msgspec.msgpack.encode(changes[-1]))) >= BATCH_BYTES:
                break
        return changes

    def receive(self, changes: Iterable[Change], whole_only: bool = False) -> int:
        """Merge what another terminal knows, and count the records that changed."""
        # No disk sync: what a power cut takes is fetched again.
        with self.store.transaction(durable=False):
            return sum(self.store.writers.merge(change, whole_only) for change in changes)


def _membership_of(store: Store) -> Membership | None:
    saved = store.secret(FLEET)
    return msgspec.msgpack.decode(saved, type=Membership) if saved else None
