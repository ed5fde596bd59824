"""Which fleet a store belongs to. It is one of the store's secrets, so a backup carries it."""

import msgspec

from penward.edge.fleet.keys import FleetKey
from penward.edge.store import Store
from penward.edge.store.store import FLEET_SECRET


class Membership(msgspec.Struct, frozen=True):
    """A terminal that has left keeps its salt and its records, so that it is merely late if it rejoins."""

    salt: bytes
    secret: bytes | None
    complete: bool = False  # whether each writer from before joining has a record yet

    @classmethod
    def of(cls, store: Store) -> "Membership | None":
        saved = store.secrets().get(FLEET_SECRET)
        return msgspec.msgpack.decode(saved, type=cls) if saved else None

    def save(self, store: Store) -> None:
        store.put_secret(FLEET_SECRET, msgspec.msgpack.encode(self))

    @property
    def key(self) -> FleetKey | None:
        return FleetKey(self.salt, self.secret) if self.secret else None
