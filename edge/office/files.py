"""The office's end of a fleet file: a terminal's reports come in, and acknowledgements go out."""

from typing import Any, BinaryIO

from sqlalchemy import Engine

from penward.edge.fleet.transfer_file import read_batches, write_batches
from penward.edge.office import erasure
from penward.edge.office.database import scrub, writing
from penward.edge.office.polling import Polling
from penward.edge.office.trust import office_key
from penward.edge.protocol.errors import Denial, Mistake
from penward.edge.protocol.office import POLL_BATCH, REPORT_BATCH


def take_in(engine: Engine, file: BinaryIO) -> dict[str, Any]:
    polling = Polling(engine, office_key(engine))
    taken = [
        polling.take(batch.removeprefix(REPORT_BATCH), by_file=True)
        for batch in read_batches(file)
        if batch.startswith(REPORT_BATCH)
    ]
    if not taken:
        advice = "set `office_key` on the terminal to what `penward office key` prints, and export it again"
        raise Mistake("bad_fleet_file", f"{file.name} holds nothing for head office", advice)
    with writing(engine) as connection:
        erasure.sweep(connection, taken[0].terminal)
    scrub(engine)
    return {
        "terminal": taken[0].terminal,
        "entries": sum(each.entries for each in taken),
        "refused": sum(each.refused for each in taken),
    }


def write_acknowledgements(engine: Engine, file: BinaryIO, terminals: tuple[str, ...] = ()) -> list[str]:
    """Gives the terminals that it has one for."""
    polls = list(Polling(engine, office_key(engine)).acknowledgements(terminals))
    if not polls:
        advice = "give a terminal's `fleet export` to `penward office import` first"
        raise Denial("nothing_to_acknowledge", "the office has nothing to acknowledge by file", advice)
    write_batches(file, (POLL_BATCH + poll for _, poll in polls))
    return sorted({terminal for terminal, _ in polls})
