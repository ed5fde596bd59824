"""The list of writers, with what this terminal alone knows of each: the wait, and the visit's tries."""

from array import array
from bisect import bisect_left, bisect_right
from typing import NamedTuple

import msgspec

from penward.edge.protocol.names import searchable, skeleton
from penward.edge.store.database import Database
from penward.edge.store.lockout import FREE_REJECTS, Lockout
from penward.edge.store.record import Record
from penward.edge.store.vault import Vault

VISIT_S = 600  # a customer who is asked to sign again does so at once; the next visit is hours away


class Listing(NamedTuple):
    id: int
    name: str
    enrolled: bool
    conflict: bool
    lockout: Lockout


class Roll:
    def __init__(self, database: Database, vault: Vault) -> None:
        self._database = database
        self._vault = vault
        self._index = _NameIndex()

    def find(self, tag: bytes) -> Listing | None:
        return next(iter(self._select("tag = ?", tag)), None)

    def has(self, tag: bytes) -> bool:
        """It opens nothing, so it works for a writer whose rows are damaged."""
        return bool(self._database.value("SELECT 1 FROM writers WHERE tag = ?", tag))

    def page(self, after: int, limit: int) -> list[Listing]:
        return self._select("id > ? ORDER BY id LIMIT ?", after, limit)

    def count(self) -> int:
        return int(self._database.value("SELECT count(*) FROM writers"))

    def conflicts(self, limit: int) -> list[Listing]:
        return self._select("conflict ORDER BY id LIMIT ?", limit)

    def conflict_count(self) -> int:
        return int(self._database.value("SELECT count(*) FROM writers WHERE conflict"))

    def idle(self, for_s: float, limit: int) -> list[Listing]:
        return self._select("at < ? LIMIT ?", self._database.clock.now() - for_s, limit)

    def look_alike(self, name: str) -> str | None:
        """Another name that a person could not tell from this one."""
        found = self._select("skeleton = ? LIMIT 2", self._vault.tag(skeleton(name).encode()))
        return next((each.name for each in found if each.name != name), None)

    def index_more(self, limit: int) -> bool:
        """Open more names, for `search` and `names`. Whether any were left to open."""
        page = self.page(self._index.last_id, limit)
        for listing in page:
            self._index.add(listing.id, listing.name)
        return bool(page)

    def names(self, after: int, limit: int) -> tuple[msgspec.Raw, int | None]:
        """A JSON array of those that are indexed, and the id to go on after."""
        return self._index.names(after, limit)

    def unusual(self, after: int, through: int) -> list[Listing]:
        """All in this range of ids but those who are enrolled, in no conflict, and free to sign."""
        condition = "id > ? AND id <= ? AND (NOT enrolled OR conflict OR rejects >= ? OR until > 0)"
        return self._select(condition, after, through, FREE_REJECTS)

    def search(self, text: str, after: int, limit: int) -> list[Listing]:
        """Those whose name holds each word of the text, whatever its case and accents."""
        ids = self._index.search(searchable(text).encode().split(), after, limit)
        return self._select(
            "id IN (SELECT value FROM json_each(?)) ORDER BY id", msgspec.json.encode(ids).decode()
        )

    def tries(self, tag: bytes) -> list[float]:
        """What the rejected tries of this visit scored, oldest first."""
        noted = self._database.value("SELECT tries FROM writers WHERE tag = ?", tag)
        at, tries = msgspec.json.decode(noted or "[0, []]", type=tuple[float, list[float]])
        return tries if self._database.clock.now() < at + VISIT_S else []

    def set_tries(self, tag: bytes, tries: list[float]) -> None:
        noted = msgspec.json.encode((self._database.clock.now(), tries)).decode()
        self._database.rows("UPDATE writers SET tries = ? WHERE tag = ?", noted, tag)

    def put(self, tag: bytes, name: str, record: Record, earlier: Record) -> None:
        now, rejects = self._database.clock.now(), record.standing("rejects")
        # A wait starts when this terminal hears of a reject, and hearing of anything else never lengthens it.
        waits_anew = not set(rejects) <= set(earlier.marks("rejects"))
        values = (
            bool(record.model),
            bool(record.rivals),
            len(rejects),
            Lockout(len(rejects) - 1).after_reject(now).until,
            now,
        )
        sealed = self._vault.seal(b"name" + tag, name.encode())
        if not self._database.change(
            "UPDATE writers SET enrolled = ?1, conflict = ?2, rejects = ?3, at = ?5, name = ?6, "
            "until = iif(?7, ?4, min(until, ?4)), tries = iif(?3, tries, '') WHERE tag = ?8",
            *(*values, sealed, waits_anew, tag),
        ).rowcount:
            self._database.rows(
                "INSERT INTO writers (enrolled, conflict, rejects, until, at, name, tag, skeleton, tries) "
                "VALUES (?, ?, ?, ?, ?, ?, ?, ?, '')",
                *(*values, sealed, tag, self._vault.tag(skeleton(name).encode())),
            )

    def strike(self, tag: bytes) -> None:
        if writer_id := self._database.value("DELETE FROM writers WHERE tag = ? RETURNING id", tag):
            self._database.after_commit(lambda: self._index.blank(writer_id))

    def _select(self, condition: str, *values: object) -> list[Listing]:
        unseal = self._vault.unseal
        query = f"SELECT id, tag, name, enrolled, conflict, rejects, until FROM writers WHERE {condition}"
        return [
            Listing(
                row_id, unseal(b"name" + tag, name).decode(), enrolled > 0, conflict > 0, Lockout(*lockout)
            )
            for row_id, tag, name, enrolled, conflict, *lockout in self._database.rows(query, *values)
        ]


class _NameIndex:
    """Every name in two blocks of bytes: a line to search, and JSON to list. 100,000 take 6 MB."""

    def __init__(self) -> None:
        self._text, self._json = bytearray(), bytearray()
        self._ids, self._starts, self._json_starts = array("q"), array("I", [0]), array("I", [0])

    @property
    def last_id(self) -> int:
        return self._ids[-1] if self._ids else 0

    def add(self, writer_id: int, name: str) -> None:
        self._text += searchable(name).encode() + b"\n"
        self._ids.append(writer_id)
        self._starts.append(len(self._text))
        self._json += msgspec.json.encode(name) + b","
        self._json_starts.append(len(self._json))

    def blank(self, writer_id: int) -> None:
        line = bisect_left(self._ids, writer_id)
        if writer_id in self._ids[line : line + 1]:
            start, end = self._starts[line : line + 2]
            self._text[start:end] = b"\n" * (end - start)
            start, end = self._json_starts[line : line + 2]
            self._json[start:end] = b" " * (end - start)

    def names(self, after: int, limit: int) -> tuple[msgspec.Raw, int | None]:
        first = bisect_right(self._ids, after)
        end = min(first + limit, len(self._ids))
        listed = bytes(self._json[self._json_starts[first] : self._json_starts[end]]).rstrip(b", ")
        return msgspec.Raw(b"[%b]" % listed), self._ids[end - 1] if end < len(self._ids) else None

    def search(self, words: list[bytes], after: int, limit: int) -> list[int]:
        """From a name that lacks a word, it leaps to the next that has it."""
        found: list[int] = []
        line = bisect_right(self._ids, after)
        while len(found) < limit and line < len(self._ids):
            name = self._text[self._starts[line] : self._starts[line + 1]]
            if (lacked := next((word for word in words if word not in name), None)) is None:
                if name.strip():
                    found.append(self._ids[line])
                line += 1
            elif (at := self._text.find(lacked, self._starts[line])) >= 0:
                line = bisect_right(self._starts, at) - 1
            else:
                break
        return found
