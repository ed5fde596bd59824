"""What goes into a fleet file, a sealed batch at a time, and how each is taken in."""

from contextlib import suppress

import msgspec

from penward.edge.fleet.member import BATCH_RECORDS, RETIRED, Member
from penward.edge.fleet.messages import Changes, Hello, Retired
from penward.edge.protocol.errors import Denial, Mistake
from penward.edge.store.record import Record
from penward.edge.store.released import FleetUpdate

_FILE = "file"  # the place that a batch is sealed for, as a topic is for a message


class Updates(msgspec.Struct, array_like=True, tag=True):
    """A batch of release 0.1.0. The last of a file is empty."""

    updates: list[FleetUpdate]


def opening(member: Member) -> list[bytes]:
    """A file's first batches: the news for members on a former key, then who is known under this one."""
    membership, key = member.in_fleet()
    if membership.retired:
        raise RETIRED
    retirement = msgspec.msgpack.encode(member.retirement())
    news = (
        []
        if membership.unconfirmed
        else [former.seal(_FILE, retirement) for former in membership.former_keys]
    )
    return [*news, key.seal(_FILE, msgspec.msgpack.encode(member.hello(with_peers=True)))]


def after(member: Member, position: int) -> tuple[bytes, int, int] | None:
    """The next batch of a walk through every record, how many it holds, and the position of its last."""
    _, key = member.in_fleet()
    page = member.store.writers.records.page(position, BATCH_RECORDS)
    if not page:
        return None
    changes = member.offer((entry.key if entry else b"", Record(), set()) for _, entry in page)
    content = msgspec.msgpack.encode(Changes([change for change in changes if change.key]))
    return key.seal(_FILE, content), len(changes), page[len(changes) - 1][0]


def take_in(member: Member, batch: bytes) -> int | None:
    """How many records it changed. None for a batch that is not sealed with this terminal's key."""
    membership, key = member.in_fleet()
    for under in (key, *membership.former_keys):
        if content := under.unseal(_FILE, batch):
            break
    else:
        return None
    body: Hello | Retired | Changes | Updates | None = None
    with suppress(msgspec.DecodeError):
        body = msgspec.msgpack.decode(content, type=Hello | Retired | Changes | Updates)
    match body:
        case Retired():
            member.hear_retirement(under, body)
        case _ if under != key:
            advice = "give the terminal that made it the new key, and export it again"
            raise Denial("other_fleet", "the file was made with a key that is retired", advice)
        case Hello():
            member.meet(body)
            return 0
        case Changes(changes):
            return member.receive(changes)
        case Updates(updates):
            with member.store.transaction():
                if not updates:
                    member.store.writers.apply_released_erasures()
                return sum(update.merge_into(member.store.writers) for update in updates)
        case None:
            raise Mistake("bad_fleet_file", "the file holds what this release cannot read", "upgrade Penward")
    return None
