"""CSV and TSV: a row for each point, under a header that names the columns."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice

import numpy as np

from penward.models.errors import SignatureError
from penward.models.formats import clock, names, units
from penward.models.formats.ink import Ink, assembled, check_point_count
from penward.models.formats.numerals import numbers
from penward.models.formats.strokes import as_flag, numbered_starts, pen_events
from penward.models.signature import Flags, Floats, Signature

# Far past any real export, and they keep the search for a header short.
MAX_TITLE_LINES = 100
MAX_HEADER_CHARACTERS = 4000

_SEPARATORS = "\t;|, "
_FLAGS = ("contact", "lifted")
_COMMENT = re.compile(r"#(?![A-Z#]\S*$)")  # but not a spreadsheet's error, such as #N/A
_FULL_SCALE = re.compile(r"0\s*(?:-|–|\.\.|to)\s*([1-9][0-9]{0,5})")
_LEAST_INK_SHARE = 0.25  # a "status" that is on for fewer of the rows is about something else
_COUNTER_SHARE = 0.8  # with more steps of exactly 1, a time may be a mere count of samples
_DIGIT, _WORD = re.compile(r"[0-9]"), re.compile(r"\w")


def read_table(text: str) -> Ink | None:
    """None where no line near the top names the columns x and y."""
    if (header := _find_header(text)) is None:
        return None
    top, separator, titles = header
    columns = names.chosen(names.columns_named(titles), f"line {top}")
    rows = dict(read_rows(text, separator, top))
    width = max(place for place, title in enumerate(titles, start=1) if title)
    for line, row in rows.items():
        if len(row) != len(titles) and (len(row) < width or any(row[width:])):
            raise SignatureError(
                f"line {line} does not have the header's {width} columns: complete or remove it. "
                "Where the decimal mark is a comma, separate the columns with semicolons"
            )
    if not rows:
        raise SignatureError("the table has a header but no points: export the signature again")
    cells = {name: [row[column.place] for row in rows.values()] for name, column in columns.items()}
    # A unit stands in the title or in the first row, either after the number or alone.
    stated = {name: cells[name][0].lstrip("0123456789.,+-– ([").rstrip(")]").casefold() for name in cells}
    known = {name: unit for name, unit in stated.items() if unit in names.UNITS}
    start = int(len(rows) > 1 and bool(known) and not _DIGIT.search(cells["x"][0] + cells["y"][0]))
    unit_of = {name: at.unit or (stated if start else known).get(name, "") for name, at in columns.items()}
    filled = {name: cells[name][start:] for name in cells if name in ("x", "y") or any(cells[name][start:])}
    return _ink(filled, unit_of, list(rows)[start:], separator)


def write_table(signature: Signature) -> bytes:
    columns = {**signature.to_json(), "contact": signature.contact.astype(int).tolist()}
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([columns, *zip(*columns.values(), strict=True)])
    return text.getvalue().encode()


def read_rows(text: str, separator: str, skipped: int = 0) -> Iterator[tuple[int, list[str]]]:
    """Each line's number and cells, but for comments and rows with no letter or digit."""
    lines = islice(io.StringIO(text.replace("−", "-"), newline=None), skipped, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        filled = (cells for cells in reader if _WORD.search("".join(cells)) and not _COMMENT.match(cells[0]))
        for count, cells in enumerate(filled):
            check_point_count(count)
            yield skipped + reader.line_num, list(map(str.strip, cells))
    except csv.Error as error:
        raise SignatureError(f"line {skipped + reader.line_num} is not a row of a table: {error}") from None


def _find_header(text: str) -> tuple[int, str, list[str]] | None:
    """The number, separator and titles of the last line above the points that names x and y."""
    header = None
    for number, line in enumerate(islice(io.StringIO(text, newline=None), MAX_TITLE_LINES + 1), start=1):
        for separator in _SEPARATORS if len(line) <= MAX_HEADER_CHARACTERS and '":' not in line else "":
            titles = next((cells for _, cells in read_rows(line.strip("# \n"), separator)), [])
            found = names.columns_named(titles)
            # In a sentence such as "x and y of a signature", most words name nothing.
            if "x" in found and "y" in found and (separator != " " or 2 * len(found) > len(titles)):
                header = number, separator, titles
                break
        if header and header[0] < number and _DIGIT.search(line):
            break
    return header


def _ink(cells: dict[str, list[str]], unit_of: dict[str, str], lines: list[int], separator: str) -> Ink:
    channels, starts = _pen_states(cells)
    if "t" in cells and (seconds := clock.clock_seconds(cells["t"])) is not None:
        channels["t"] = seconds
    numeric = {
        name: [
            as_flag(cell) if name in _FLAGS else cell.removesuffix(unit_of[name]).rstrip() for cell in column
        ]
        for name, column in cells.items()
        if name not in (*channels, "stroke", "action", "state")
    }
    for name, values in numbers(numeric, lines, separator).items():
        channels.setdefault("contact" if name == "lifted" else name, _converted(name, values, unit_of[name]))
    if "contact" not in channels:
        lifted = channels.get("pressure", np.ones(1)) == 0
        # A numbered stroke may start and end with no pressure, so there hovering takes three rows running.
        hovering = lifted if starts is None else lifted[:-2] & lifted[1:-1] & lifted[2:]
        if hovering.any() and not lifted.all():
            channels["contact"] = 1.0 - lifted
        elif starts is None and "t" in channels:
            starts = clock.after_gaps(channels["t"])
    return assembled("csv", channels, np.zeros(len(lines), np.bool_) if starts is None else starts)


def _pen_states(cells: dict[str, list[str]]) -> tuple[dict[str, Floats], Flags | None]:
    """Contact and the strokes' starts, where columns other than plain flags give them."""
    if "" in cells.get("stroke", ()):
        raise SignatureError("the column that numbers the strokes has empty cells: fill them in")
    starts = numbered_starts(cells["stroke"]) if "stroke" in cells else None
    name = next((name for name in (*_FLAGS, "action", "state") if name in cells), "")
    flags = list(map(as_flag, cells.get(name, ())))
    is_flags = set(flags) <= {"0", "1"}
    if (name in _FLAGS and is_flags) or len(set(flags)) < 2:
        return {}, starts
    if events := pen_events(cells[name]):
        return {"contact": events[0].astype(np.float64)}, events[1]
    if is_flags and flags.count("1") > _LEAST_INK_SHARE * len(flags):
        return {"contact": np.array(flags, np.float64)}, starts
    if name == "action" and starts is None:
        raise SignatureError("the action column is in a code that is not known: use down, move and up")
    return {}, starts


def _converted(name: str, values: Floats, unit: str) -> Floats:
    if name == "pressure":
        stated = _FULL_SCALE.fullmatch(unit.replace("%", "0-100"))
        return units.scaled_pressure(values, int(stated[1]) if stated else None)
    if name in _FLAGS:
        return values if name == "contact" else 1 - values
    if name == "t" and not unit and len(values) > 1 and np.mean(np.diff(values) == 1) > _COUNTER_SHARE:
        raise SignatureError("t rises by 1 a point, in no clear unit: if it is a time, name it 't (ms)'")
    return units.converted(name, values, unit)
