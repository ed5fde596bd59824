"""Bounding a page by its bytes, as a row with a long context is a hundred times the size of a short one."""

from collections.abc import Iterable

import msgspec

_ROOM_FOR_THE_REST = 2048  # of a response: its id, and the fields beside the rows


def fitting[Row](rows: Iterable[Row], most_bytes: int) -> list[Row]:
    """As many as fit, from the first. There is always one, so that paging moves on."""
    page: list[Row] = []
    room = most_bytes - _ROOM_FOR_THE_REST
    for row in rows:
        room -= len(msgspec.json.encode(row)) + 1
        if room < 0 and page:
            break
        page.append(row)
    return page
