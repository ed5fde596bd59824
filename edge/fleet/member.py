"""This terminal as a member of its fleet, whatever carries the messages."""

import logging
import os
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec.structs import replace

from penward.edge.fleet.keys import FleetKey
from penward.edge.fleet.membership import Membership
from penward.edge.fleet.messages import OFFICE_NAME, Hello, Retired, name_at
from penward.edge.fleet.replica import Held, Replica, StoreReplica
from penward.edge.protocol.errors import Denial
from penward.edge.protocol.events import Event
from penward.edge.store.records import Change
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


@dataclass
class Contact:
    """What the link has heard of the other terminals. Times are monotonic."""

    heard_at: float | None = None
    agreed_at: float | None = None
    namesake_at: float | None = None
    office_at: float | None = None  # when this terminal was last known to have all the office's news
    catching_up_with: str | None = None
    unreadable: int = 0


class Member:
    def __init__(self, store: Store, terminal: str, keeps_all: bool = True) -> None:
        self.store = store
        self.terminal = terminal  # its address
        self.keeps_all = keeps_all
        self.process = os.urandom(8)
        self.replica: Replica = StoreReplica(store, keeps_all)
        self.fetch: Callable[[str], Awaitable[None]] | None = None  # a writer from the office, by the link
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

    @property
    def knows_office(self) -> bool:
        return bool(self.membership and OFFICE_NAME in self.membership.peers.values())

    def in_fleet(self) -> tuple[Membership, FleetKey]:
        if not (self.membership and self.key):
            advice = "run `penward fleet create`, or `penward fleet join` with a fleet's key"
            raise Denial("no_fleet", "this terminal is in no fleet", advice)
        return self.membership, self.key

    def describe(self) -> dict[str, Any] | None:
        """Terminals that show one `digest` hold the same writers."""
        if not (self.membership and self.key):
            return None
        return {
            "id": self.key.id,
            "key": "retired" if self.retired else "unconfirmed" if self.membership.unconfirmed else "current",
            "keep": "all" if self.keeps_all else "met",
            "digest": f"{self.replica.tree.summary().digest:016x}",
            "conflicts": self.store.writers.roll.conflict_count(),
            "last_heard_s": _seconds_since(self.contact.heard_at),
            "office_heard_s": _seconds_since(self.contact.office_at),
            "catching_up_with": self.contact.catching_up_with,
            "unreadable_messages": self.contact.unreadable,
        }

    def become(self, membership: Membership) -> None:
        self._change(lambda _: membership)

    def reload(self) -> None:
        """Take up what another process has stored. Only the office's processes share a store."""
        membership = _membership_of(self.store)
        self.store.writers.digests.salt = membership.salt if membership else None
        self._adopt(membership)

    def _change(self, change: Callable[[Membership], Membership]) -> None:
        """It is applied to what is stored, so that no process of the office undoes another's new key."""
        nowhere, salt = Membership(b"", None), self.store.writers.digests.salt
        if change(self.membership or nowhere) == self.membership:
            return
        try:
            with self.store.transaction():
                earlier = _membership_of(self.store) or nowhere
                membership = change(earlier)
                if earlier.salt != membership.salt:
                    self.store.writers.join(membership.salt)
                self.store.put_secret(FLEET, msgspec.msgpack.encode(membership))
        except BaseException:
            self.store.writers.digests.salt = salt
            raise
        self._adopt(membership)

    def _adopt(self, membership: Membership | None) -> None:
        earlier, self.membership = self.membership, membership
        if (earlier and earlier.standing) != (membership and membership.standing):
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
        peers = {membership.public_key: name_at(self.terminal)} | (membership.peers if with_peers else {})
        return Hello(key.id, peers, membership.revocations)

    def retirement(self, for_name: str | None = None) -> Retired:
        membership, _ = self.in_fleet()
        return Retired(membership.public_key, membership.grants(for_name))

    def meet(self, hello: Hello) -> bool:
        """Note who holds the current key, and say whether anyone was new."""
        membership, _ = self.in_fleet()
        self._change(
            lambda now: now.knowing(hello.peers, hello.revocations) if now.key == membership.key else now
        )
        return self.in_fleet()[0].peers != membership.peers

    def hear_retirement(self, under: FleetKey, retired: Retired) -> None:
        membership, _ = self.in_fleet()
        self._change(lambda now: now.told_of_retirement(under, retired.giver, retired.grants))
        told, _ = self.in_fleet()
        if told.retired and not membership.retired:
            log.error("%s", RETIRED)
        elif told.secret != membership.secret:
            log.info("a terminal was revoked, and this one has the fleet's new key")

    def offer(self, held: Iterable[Held]) -> list[Change]:
        """Changes for a member that holds these records: as many as fit in a batch, from the first."""
        changes, size = [], 0
        for theirs in held:
            changes.append(self.replica.offer(theirs))
            if (size := size + len(msgspec.msgpack.encode(changes[-1]))) >= BATCH_BYTES:
                break
        return changes

    def receive(self, changes: Sequence[Change], whole_only: bool = False) -> int:
        """Merge what another member knows, and count the records that changed."""
        if len(sound := [change for change in changes if change.is_sound]) < len(changes):
            self.contact.unreadable += 1
        return self.replica.receive(sound, whole_only)


def _seconds_since(then: float | None) -> int | None:
    return None if then is None else round(time.monotonic() - then)


def _membership_of(store: Store) -> Membership | None:
    saved = store.secret(FLEET)
    return msgspec.msgpack.decode(saved, type=Membership) if saved else None
