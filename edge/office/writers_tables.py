"""The fleet's records in the office's database, as one more replica.

They are sealed with a key of the office's own. That is kept in the database too, sealed with the fleet's key,
so any process that has joined the fleet can open it, and the database alone shows no name and no ink.
"""

import os
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import (
    BigInteger,
    Column,
    Connection,
    Engine,
    Index,
    Integer,
    LargeBinary,
    Select,
    Table,
    Text,
    bindparam,
    func,
    select,
)

from penward.edge.fleet.exchange import MAX_KEYS
from penward.edge.fleet.membership import Membership
from penward.edge.fleet.replica import Held
from penward.edge.office.database import metadata, reading, scrub, upsert, writing
from penward.edge.protocol.errors import Fault
from penward.edge.protocol.names import skeleton
from penward.edge.store.digests import FAN_OUT, Summary, bucket_of, summary_of
from penward.edge.store.record import Record
from penward.edge.store.records import Change, Entry, key_of
from penward.edge.store.vault import KEY_BYTES, Vault

# One row. Each merge locks it, so changes are numbered in the order of their commits.
state = Table(
    "fleet_state",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("sealed_key", LargeBinary, nullable=False),
    Column("latest", BigInteger, nullable=False),
)
records = Table(
    "fleet_records",
    metadata,
    Column("tag", LargeBinary, primary_key=True),
    Column("bucket", Integer, nullable=False, index=True),
    Column("digest", BigInteger, nullable=False),
    Column("age", BigInteger, nullable=False),
    Column("change", BigInteger, nullable=False, index=True),  # the number of its last
    Column("erasure", BigInteger),  # and of its last erasure
    Column("erased_at_ms", BigInteger, nullable=False),
    Column("skeleton", LargeBinary, index=True),  # a keyed hash that names which look alike share
    Column("sealed_key", LargeBinary, nullable=False),
    Column("sealed_entry", LargeBinary, nullable=False),
)
_is_erasure = records.c.erasure.is_not(None)
Index("fleet_erasures", records.c.erasure, sqlite_where=_is_erasure, postgresql_where=_is_erasure)
attachments = Table(
    "fleet_attachments",
    metadata,
    Column("tag", LargeBinary, primary_key=True),
    Column("fingerprint", LargeBinary, primary_key=True),
    Column("sealed", LargeBinary, nullable=False),
)
buckets = Table(
    "fleet_buckets",
    metadata,
    Column("bucket", Integer, primary_key=True, autoincrement=False),
    Column("digest", BigInteger, nullable=False),
    Column("age", BigInteger, nullable=False),
)
followers = Table(
    "fleet_followers",
    metadata,
    Column("terminal", Text, primary_key=True),
    Column("told", BigInteger, nullable=False),  # the number of the last change that it was sent
    Column("heard", BigInteger, nullable=False),  # and of the last that it says it has taken in
)

_KEY_PLACE = "office"
# Built once, since building a query takes longer than running it.
_ENTRY = select(records.c.sealed_entry).where(records.c.tag == bindparam("tag"))
_HELD = select(attachments.c.fingerprint).where(attachments.c.tag == bindparam("tag"))
_CONTENTS = select(attachments.c.fingerprint, attachments.c.sealed).where(
    attachments.c.tag == bindparam("tag")
)
_SUMMARY = select(records.c.digest, records.c.age).where(records.c.tag == bindparam("tag"))
_BUCKET = select(buckets.c.digest, buckets.c.age).where(buckets.c.bucket == bindparam("bucket"))
_KEYS = select(records.c.tag, records.c.sealed_key, records.c.digest)
_decode = msgspec.msgpack.Decoder(Entry).decode


class DigestPage(NamedTuple):
    digests: dict[bytes, int]
    up_to: int
    latest: int
    resumed: bool


class _Merged(NamedTuple):
    earlier: Record
    entry: Entry
    arrived: dict[bytes, bytes]
    gone: set[bytes]
    missing: set[bytes]


class OfficeReplica:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._salt = b""
        self._opened: Vault | None = None

    def unlock(self, membership: Membership) -> None:
        """Open the office's key, or make it. One that a former fleet key seals is sealed anew."""
        self._opened, self._salt, key = None, membership.salt, membership.key
        if key is None:
            return
        with writing(self._engine) as connection:
            first = {"id": 0, "sealed_key": key.seal(_KEY_PLACE, os.urandom(KEY_BYTES)), "latest": 0}
            connection.execute(upsert(connection, state).on_conflict_do_nothing(), first)
            sealed = connection.execute(select(state.c.sealed_key).with_for_update()).scalar_one()
            for each in (key, *membership.former_keys):
                if ours := each.unseal(_KEY_PLACE, sealed):
                    if each != key:
                        connection.execute(state.update().values(sealed_key=key.seal(_KEY_PLACE, ours)))
                    self._opened = Vault(ours)
        _ = self.vault

    @property
    def vault(self) -> Vault:
        if self._opened is None:
            advice = "run `penward fleet join` with the key that the office last had, and then any newer one"
            raise Fault("office_key", "this fleet key does not open the office's writers", advice)
        return self._opened

    # The tree of digests

    @property
    def tree(self) -> OfficeReplica:
        return self

    def summary(self) -> Summary:
        _ = self.vault  # a process that cannot answer must draw no questions
        [(digest, age)] = self._rows(select(func.sum(buckets.c.digest), func.sum(buckets.c.age)))
        return Summary(int(digest or 0), int(age or 0))

    def of_groups(self) -> dict[int, int]:
        group = (buckets.c.bucket // FAN_OUT).label("place")
        summed = self._rows(select(group, func.sum(buckets.c.digest)).group_by("place"))
        return {place: int(digest) for place, digest in summed}

    def of_buckets(self, group: int) -> dict[int, int]:
        inside = buckets.c.bucket.between(group * FAN_OUT, (group + 1) * FAN_OUT - 1)
        return dict(self._rows(select(buckets.c.bucket, buckets.c.digest).where(inside)))

    def in_bucket(self, bucket: int) -> dict[bytes, int]:
        return self._by_key(self._rows(_KEYS.where(records.c.bucket == bucket)))

    def digests(self, keys: Iterable[bytes]) -> dict[bytes, int]:
        return self._by_key(self._rows(_KEYS.where(records.c.tag.in_(list(map(self.vault.tag, keys))))))

    # Records

    def held(self, key: bytes) -> Held:
        with reading(self._engine) as connection:
            record = self._entry(connection, key).record
            return key, record, record.attachments - self._held(connection, key)

    def offer(self, theirs: Held) -> Change:
        key, record, they_lack = theirs
        with reading(self._engine) as connection:
            entry = self._entry(connection, key)
            owed = entry.record.owed_to(record, they_lack)
            contents = self._contents(connection, key) if owed else {}
        sent = {each: contents[each] for each in owed & contents.keys()}
        return Change(key, entry.name, entry.record.beyond(record), sent)

    def named(self, name: str) -> list[Change]:
        """The whole record, and if nobody is enrolled under the name, that of one who looks the same."""
        found = [self.offer((key_of(name), Record(), set()))]
        if not found[0].name:
            alike = records.c.skeleton == self._skeleton(name)
            keys = self._by_key(self._rows(_KEYS.where(alike).limit(1)))
            found += [self.offer((key, Record(), set())) for key in keys]
        return found

    def receive(self, changes: Sequence[Change], whole_only: bool) -> int:
        # Every process hears each broadcast, so most find it merged already, and need no lock.
        with reading(self._engine) as connection:
            if not any(self._merged(connection, change, whole_only) for change in changes):
                return 0
        deleted = False
        with writing(self._engine) as connection:
            first = latest = connection.execute(select(state.c.latest).with_for_update()).scalar_one()
            for change in changes:
                if merged := self._merged(connection, change, whole_only):
                    self._put(connection, merged, latest := latest + 1)
                    deleted |= merged.entry.record.erases(merged.earlier) and bool(merged.earlier.versions)
            connection.execute(state.update().values(latest=latest))
        if deleted:
            scrub(self._engine)
        return int(latest - first)

    def checkpoint(self) -> None:
        """The database sees to this itself."""

    def news(self, terminal: str, after: int | None, erasures_only: bool) -> DigestPage:
        """What changed after a number, and a note of how far the terminal has come."""
        number, its_row = (
            records.c["erasure" if erasures_only else "change"],
            followers.c.terminal == terminal,
        )
        with reading(self._engine) as connection:
            noted = connection.execute(select(followers.c.told, followers.c.heard).where(its_row)).first()
            told, heard = noted or (0, 0)
            # A number that it was never told is from before this database was restored.
            if resumed := after is not None and after <= told:
                heard = after
            latest = connection.execute(select(state.c.latest)).scalar_one()
            query = _KEYS.add_columns(number).where(number > heard, number <= latest)
            rows = connection.execute(query.order_by(number).limit(MAX_KEYS)).all()
        if noted != (latest, heard):
            with writing(self._engine) as connection:
                _replace(connection, followers, terminal=terminal, told=latest, heard=heard)
        return DigestPage(
            self._by_key(rows), rows[-1][-1] if len(rows) == MAX_KEYS else latest, latest, resumed
        )

    def expect(self, terminals: Iterable[str]) -> None:
        """List members that have yet to ask for any news."""
        if rows := [{"terminal": terminal, "told": 0, "heard": 0} for terminal in sorted(terminals)]:
            with writing(self._engine) as connection:
                connection.execute(upsert(connection, followers).on_conflict_do_nothing(), rows)

    def _merged(self, connection: Connection, change: Change, whole_only: bool) -> _Merged | None:
        """None if there is nothing to store. `Writers.merge` is a terminal's counterpart."""
        earlier = self._entry(connection, change.key)
        entry, held = earlier.merging(change.name, change.record), self._held(connection, change.key)
        needed = entry.record.attachments
        arrived = {each: change.attachments[each] for each in (needed & change.attachments.keys()) - held}
        missing = needed - held - arrived.keys()
        if (entry == earlier and not arrived) or (whole_only and missing - earlier.record.attachments):
            return None
        return _Merged(earlier.record, entry, arrived, held - needed, missing)

    def row(self, entry: Entry, missing: set[bytes], number: int) -> dict[str, Any]:
        vault, (key, name, record) = self.vault, entry
        tag = vault.tag(key)
        return summary_of(key, record, missing)._asdict() | {
            "tag": tag,
            "bucket": bucket_of(self._salt, key),
            "change": number,
            "erased_at_ms": record.erased_at,
            "skeleton": name and self._skeleton(name),
            "sealed_key": vault.seal(b"key" + tag, key),
            "sealed_entry": vault.seal(b"record" + tag, msgspec.msgpack.encode(entry)),
        }

    def _put(self, connection: Connection, merged: _Merged, number: int) -> None:
        vault, row = self.vault, self.row(merged.entry, merged.missing, number)
        if merged.entry.record.erased_at > merged.earlier.erased_at:
            row["erasure"] = number
        tag, bucket = row["tag"], row["bucket"]
        old_digest, old_age = connection.execute(_SUMMARY, {"tag": tag}).first() or (0, 0)
        digest, age = connection.execute(_BUCKET, {"bucket": bucket}).first() or (0, 0)
        digest, age = digest ^ old_digest ^ row["digest"], age - old_age + row["age"]
        _replace(connection, buckets, bucket=bucket, digest=digest, age=age)
        _replace(connection, records, **row)
        if merged.gone:
            gone = attachments.c.fingerprint.in_(merged.gone)
            connection.execute(attachments.delete().where(attachments.c.tag == tag, gone))
        if merged.arrived:
            sealed = [
                {"tag": tag, "fingerprint": each, "sealed": vault.seal(b"attachment" + tag + each, content)}
                for each, content in merged.arrived.items()
            ]
            connection.execute(attachments.insert(), sealed)

    def _entry(self, connection: Connection, key: bytes) -> Entry:
        tag = self.vault.tag(key)
        sealed = connection.execute(_ENTRY, {"tag": tag}).scalar()
        return _decode(self.vault.unseal(b"record" + tag, sealed)) if sealed else Entry(key, None, Record())

    def _held(self, connection: Connection, key: bytes) -> set[bytes]:
        return set(connection.execute(_HELD, {"tag": self.vault.tag(key)}).scalars())

    def _contents(self, connection: Connection, key: bytes) -> dict[bytes, bytes]:
        tag = self.vault.tag(key)
        return {
            fingerprint: content
            for fingerprint, sealed in connection.execute(_CONTENTS, {"tag": tag})
            if (content := self.vault.salvage(b"attachment" + tag + fingerprint, sealed))
        }

    def _by_key(self, rows: Iterable[Sequence[Any]]) -> dict[bytes, int]:
        salvage = self.vault.salvage
        return {key: digest for tag, sealed, digest, *_ in rows if (key := salvage(b"key" + tag, sealed))}

    def _skeleton(self, name: str) -> bytes:
        return self.vault.tag(skeleton(name).encode())

    def _rows(self, query: Select[Any]) -> Sequence[Any]:
        with reading(self._engine) as connection:
            return connection.execute(query).all()


def _replace(connection: Connection, table: Table, **row: object) -> None:
    """Insert the row, or set these columns of the one that has its key."""
    [key] = table.primary_key
    if not connection.execute(table.update().where(key == row[key.name]), row).rowcount:
        connection.execute(upsert(connection, table).on_conflict_do_nothing(), row)
