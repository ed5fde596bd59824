"""`inspect` and `convert`: signature files and device recordings, with no terminal behind them."""

from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from penward.drivers.settings import SERIAL_DRIVERS, DriverName
from penward.edge.cli.common import json_option, print_json, print_table, say
from penward.edge.protocol.errors import Mistake
from penward.models.errors import SignatureError

if TYPE_CHECKING:
    from penward.drivers.events import PenSample
    from penward.drivers.recordings import Replay
    from penward.models.signature import Signature

_BAD = SignatureError.code
_GUESSED_SIZE = "The device states no size, so the millimetres are a guess."
_driver_option = click.option(
    "--driver",
    type=click.Choice(SERIAL_DRIVERS),
    help="The pad, if the file is a bare dump of a serial port.",
)


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@_driver_option
@json_option
def inspect(file: Path, driver: DriverName | None, as_json: bool) -> None:
    """Describe the ink in a signature file or device recording."""
    from penward.models.formats import describe_ink, read_file

    replay = _replay(file, driver)
    report = _describe_recording(replay) if replay else read_file(file, describe_ink)
    report = {key: round(value, 4) if isinstance(value, float) else value for key, value in report.items()}
    if as_json:
        print_json(report)
        return
    shown = {**report, "channels": ", ".join(report["channels"])}
    print_table((), [(key, "-" if value is None else value) for key, value in shown.items()])
    if report["duration_s"] is None:
        say("The ink has no times, so it can be plotted but not verified.")
    if report.get("size_is_assumed"):
        say(_GUESSED_SIZE)


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.argument("output", type=click.Path(path_type=Path))
@click.option(
    "--format",
    "format_name",
    type=click.Choice(("json", "csv", "iso"), case_sensitive=False),
    help="iso is ISO/IEC 19794-7:2007.  [default: by the suffix of OUTPUT]",
)
@click.option("--force", is_flag=True, help="Replace OUTPUT if it exists.")
@_driver_option
@json_option
def convert(
    file: Path, output: Path, format_name: str | None, force: bool, driver: DriverName | None, as_json: bool
) -> None:
    """Write a signature file or device recording as JSON, CSV or ISO/IEC 19794-7."""
    from penward.models.formats import write_signature

    if output.exists() and not force:
        raise Mistake(_BAD, f"{output} exists already", "choose another name, or add --force to replace it")
    signature = read_signature_or_recording(file, driver)
    written = write_signature(signature, output, format_name, replace=force)
    if as_json:
        print_json({"output": str(output), "format": written, "points": len(signature)})
    else:
        click.echo(f"Wrote {len(signature)} points to {output}.")


def read_signature_or_recording(file: Path, driver: DriverName | None = None) -> Signature:
    from penward.edge.capture.ink import from_samples
    from penward.models.formats import read_signature

    replay = _replay(file, driver)
    if not replay:
        return read_signature(file)
    if replay.holes:
        raise Mistake(_BAD, f"{file}: the pad lost reports, which a signature cannot show", "record again")
    if replay.size_is_assumed:
        say(_GUESSED_SIZE)
    return from_samples(_inked(replay, file))


def read_ink(file: Path) -> Signature:
    """Anything that `inspect` reads, for drawing only: its times may be all zero."""
    from penward.edge.capture.ink import from_samples
    from penward.models.formats import parse_ink, read_file
    from penward.models.signature import MAX_DURATION_S

    replay = _replay(file, None)
    if not replay:
        return read_file(file, parse_ink)
    samples = _inked(replay, file)
    if samples[-1].t - samples[0].t > MAX_DURATION_S:
        samples = [sample._replace(t=0.0) for sample in samples]
    return from_samples(samples)


def _replay(file: Path, driver: DriverName | None) -> Replay | None:
    from penward.drivers.recordings import is_recording, replay_recording

    return replay_recording(file, driver) if driver or is_recording(file) else None


def _runs(replay: Replay) -> list[list[PenSample]]:
    """The strokes, and the hovering between them."""
    runs = [list(run) for _, run in groupby(replay.samples, key=lambda sample: sample.contact)]
    inked = [index for index, run in enumerate(runs) if run[0].contact]
    return runs[inked[0] : inked[-1] + 1] if inked else []


def _inked(replay: Replay, file: Path) -> list[PenSample]:
    """From the first touch to the last, with one sample for each lift: a pen may hover for minutes."""
    samples = [sample for run in _runs(replay) for sample in (run if run[0].contact else run[:1])]
    if not samples:
        raise Mistake(_BAD, f"{file}: the pen never touches the pad", "record again, and draw meanwhile")
    return samples


def _describe_recording(replay: Replay) -> dict[str, Any]:
    """Not through `Signature`: a recording may hold no ink, or far more than a signature does."""
    ink = [sample for sample in replay.samples if sample.contact]

    def extent(channel: str) -> float:
        values: list[float] = [getattr(sample, channel) for sample in ink] or [0.0]
        return max(values) - min(values)

    return {
        "format": "recording",
        "strokes": len(_runs(replay)[::2]),
        "duration_s": extent("t"),
        "width_mm": extent("x"),
        "height_mm": extent("y"),
        "points": len(replay.samples),
        "channels": [name for name, value in ink[-1]._asdict().items() if value is not None] if ink else [],
        "driver": replay.driver,
        "device": replay.device,
        "holes": replay.holes,
        "size_is_assumed": replay.size_is_assumed,
    }
