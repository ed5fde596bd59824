"""CSV and TSV: a row for each point, under a header that names the columns."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice
from typing import NamedTuple

import numpy as np

from penward.models.errors import SignatureError
from penward.models.formats import numerals, units
from penward.models.formats.ink import Ink, assembled, check_point_count
from penward.models.signature import Flags, Floats, Signature

MAX_TITLE_LINES = 100
MAX_HEADER_CHARACTERS = 4000

_SEPARATORS = "\t;|, "
_NAMES = {
    "t": "t time timestamp elapsed elapsedtime",
    "x": "x posx xpos positionx xposition xcoord xcoordinate coordx",
    "y": "y posy ypos positiony yposition ycoord ycoordinate coordy",
    "contact": "contact pen pendown down isdown touch tip tipswitch penstate penstatus button buttonstatus",
    "lifted": "penup up hover",
    "stroke": "stroke strokeid strokeindex strokenumber strokeno",
    "pressure": "pressure p force",
    "azimuth": "azimuth",
    "altitude": "altitude elevation",
}
_CHANNELS = {name: channel for channel, names in _NAMES.items() for name in names.split()}
_SUFFIXES = {*units.MILLIMETRES_PER, *units.SECONDS_PER, *units.DEGREES_PER, "%"}
_BRACKETED = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
_COMMENT = re.compile(r"#(?![A-Z#]\S*$)")  # but not a spreadsheet's error, such as #N/A
_WORD = re.compile(r"[^\W_]+|[%°]")
_FULL_SCALE = re.compile(r"0\s*(?:-|–|\.\.|to)\s*([1-9][0-9]{0,5})")
# Spreadsheets save true and false in their user's language.
_FLAGS = {
    **dict.fromkeys("true t yes y on down wahr vrai verdadero vero waar verdadeiro".split(), 1.0),  # noqa: SIM905
    **dict.fromkeys("false f no n off up falsch faux falso onwaar".split(), 0.0),  # noqa: SIM905
}
_LIFT_STEPS = 2.5  # with no other sign of strokes, a gap this many usual steps long is a pen lift


class _Column(NamedTuple):
    place: int
    unit: str


class _Header(NamedTuple):
    line: int
    separator: str
    width: int
    columns: dict[str, _Column]


def read_table(text: str) -> Ink | None:
    """None where no line near the top names the columns x and y."""
    lines = io.StringIO(text.replace("−", "-"), newline=None)
    header = _find_header(lines)
    if header is None:
        return None
    rows = dict(_rows(lines, header))
    unit_of = {channel: column.unit for channel, column in header.columns.items()}
    if rows and _is_units(rows[first := min(rows)]):
        stated = {channel: cell.strip("()[]-–").casefold() for channel, cell in rows.pop(first).items()}
        unit_of = {channel: unit or stated[channel] for channel, unit in unit_of.items()}
    if not rows:
        raise SignatureError("the table has a header but no points: export the signature again")
    values = _numbers(rows, unit_of, header.separator)
    channels = _in_our_units(values, unit_of)
    return assembled("csv", channels, _stroke_starts(values, channels))


def write_table(signature: Signature) -> bytes:
    columns = {**signature.to_json(), "contact": signature.contact.astype(int).tolist()}
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([columns, *zip(*columns.values(), strict=True)])
    return text.getvalue().encode()


def _cells(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def _find_header(lines: Iterator[str]) -> _Header | None:
    for number, line in enumerate(islice(lines, MAX_TITLE_LINES + 1), start=1):
        for separator in _SEPARATORS if len(line) <= MAX_HEADER_CHARACTERS else "":
            titles = _cells(line.strip("# \n"), separator)
            named = [
                (channel, _Column(place, unit)) for place, (channel, unit) in enumerate(map(_meaning, titles))
            ]
            found = [channel for channel, _ in named if channel]
            # In a title such as "x and y of a signature", most words name nothing.
            if "x" in found and "y" in found and (separator != " " or 2 * len(found) > len(titles)):
                if twice := [channel for channel in found if found.count(channel) > 1]:
                    raise SignatureError(f"line {number} names {twice[0]} in two columns: remove one of them")
                width = max(place for place, title in enumerate(titles) if title) + 1
                return _Header(number, separator, width, {name: at for name, at in named if name})
    return None


def _meaning(title: str) -> tuple[str, str]:
    """The channel and unit in a title such as "Time (ms)" or "x_mm". Either may be empty."""
    bracketed = _BRACKETED.search(title)
    name = title[: bracketed.start()] if bracketed else title
    words = _WORD.findall(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    if not bracketed and len(words) > 1 and words[-1] in _SUFFIXES:
        *words, unit = words
        words = words[:-1] if words[-1] == "in" else words
    else:
        unit = bracketed[1].strip().casefold() if bracketed else ""
    return _CHANNELS.get("".join(words), ""), unit


def _rows(lines: Iterator[str], header: _Header) -> Iterator[tuple[int, dict[str, str]]]:
    """Each point's line number and the cells that matter."""
    reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=True)
    try:
        filled = (cells for cells in reader if "".join(cells).strip() and not _COMMENT.match(cells[0]))
        for count, cells in enumerate(filled, start=1):
            check_point_count(count)
            line = header.line + reader.line_num
            if len(cells) < header.width or "".join(cells[header.width :]).strip():
                raise SignatureError(
                    f"line {line} does not have the header's {header.width} columns: complete or remove it. "
                    "Where the decimal mark is a comma, separate the columns with semicolons"
                )
            yield line, {channel: cells[column.place].strip() for channel, column in header.columns.items()}
    except csv.Error as error:
        raise SignatureError(
            f"line {header.line + reader.line_num} is not a row of a table: {error}"
        ) from None


def _is_units(row: dict[str, str]) -> bool:
    """Whether a row only carries on the header, with a unit or a dash under each name."""
    return not any(re.search(r"[0-9]", row[name]) for name in "xy") and any(
        cell.strip("()[]").casefold() in {*_SUFFIXES, "-"} for cell in row.values()
    )


def _numbers(rows: dict[int, dict[str, str]], unit_of: dict[str, str], separator: str) -> dict[str, Floats]:
    columns = {channel: [row[channel] for row in rows.values()] for channel in unit_of}
    for channel in unit_of.keys() & {"t", "x", "y"}:
        columns[channel] = [cell.removesuffix(unit_of[channel]).rstrip() for cell in columns[channel]]
    file_mark = numerals.decimal_mark({cell for cells in columns.values() for cell in cells})
    values = {}
    for channel, cells in columns.items():
        if channel not in ("x", "y") and not any(cells):
            continue
        # Files with semicolons come from the countries that group thousands with a point.
        mark = file_mark or ("." if separator != ";" and all("." in cell for cell in cells) else None)
        numbers = [_number(channel, cell, mark) for cell in cells]
        if None in numbers:
            index = numbers.index(None)
            raise SignatureError(f"line {list(rows)[index]}: {channel} {_complaint(cells[index])}")
        values[channel] = np.array(numbers, dtype=np.float64)
    return values


def _number(channel: str, cell: str, mark: str | None) -> float | None:
    if channel in ("contact", "lifted") and cell.casefold() in _FLAGS:
        return _FLAGS[cell.casefold()]
    if channel == "t" and ":" in cell:
        with suppress(ValueError):
            moment = datetime.fromisoformat(cell)
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    if channel == "pressure" and cell.endswith("%"):
        percent = numerals.to_number(cell[:-1].strip(), mark)
        return None if percent is None else percent / 100
    return numerals.to_number(cell, mark)


def _complaint(cell: str) -> str:
    if numerals.is_ambiguous(cell):
        return f"is {cell}, which could show decimals or thousands: save it with no thousands separator"
    return (
        f"is {cell[:20]!r}, which is not a number: correct or remove the line"
        if cell
        else "is empty: fill it in"
    )


def _in_our_units(values: dict[str, Floats], unit_of: dict[str, str]) -> dict[str, Floats]:
    channels = {}
    for name, known in (
        ("x", units.MILLIMETRES_PER),
        ("y", units.MILLIMETRES_PER),
        ("azimuth", units.DEGREES_PER),
        ("altitude", units.DEGREES_PER),
    ):
        if name in values:
            channels[name] = values[name] * (units.factor(name, unit_of[name], known) if unit_of[name] else 1)
    if unit_of["y"] in units.PIXELS:
        channels["y"] = -channels["y"]  # pixels count down from the top of a screen
    if "t" in values:
        channels["t"] = _seconds(values["t"], unit_of["t"])
    if "pressure" in values:
        stated = _FULL_SCALE.fullmatch(unit_of["pressure"].replace("%", "0-100"))
        channels["pressure"] = units.scaled_pressure(values["pressure"], int(stated[1]) if stated else None)
    if "contact" in values:
        channels["contact"] = values["contact"]
    elif "lifted" in values:
        channels["contact"] = 1 - values["lifted"]
    elif "pressure" in values and "stroke" not in values and values["pressure"].any():
        channels["contact"] = np.sign(values["pressure"])
    return channels


def _usual_step(times: Floats) -> float:
    steps = np.sort(np.diff(times))
    steps = steps[steps > 0]
    return float(steps[len(steps) // 2]) if len(steps) else 0.0


def _seconds(times: Floats, unit: str) -> Floats:
    """With no unit stated, only one makes the pen's rate a likely one: from 2 to 1,000 points a second."""
    if unit:
        return times * units.factor("t", unit, units.SECONDS_PER)
    step = _usual_step(times)
    if step < 0.5:
        return times
    for per_second in (1e3, 1e6, 1e9):
        if 0.001 < step / per_second < 0.5:
            return (times - float(times[0])) / per_second
    raise SignatureError(
        f"t rises by {step:g} a point, in no clear unit: name the column 't (s)' or 't (ms)'"
    )


def _stroke_starts(values: dict[str, Floats], channels: dict[str, Floats]) -> Flags:
    if "stroke" in values:
        return np.append(True, np.diff(values["stroke"]) != 0)
    if (
        "t" in values
        and not values.keys() & {"contact", "lifted"}
        and channels.get("contact", np.ones(1)).all()
    ):
        return np.diff(values["t"], prepend=np.nan) > _LIFT_STEPS * _usual_step(values["t"])
    return np.zeros(len(values["x"]), dtype=np.bool_)
