"""Commands for the pad itself: list, record and simulate."""

import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import click
import msgspec

from penward.drivers.settings import SERIAL_DRIVERS, DriverName, PadSettings
from penward.edge.cli.common import current_settings, json_option, print_json, print_table, say

if TYPE_CHECKING:
    from penward.drivers.events import PenSample

RECORDING_WARNING = (
    "A recording holds everything that is written, unencrypted. "
    "Do not write a real signature: draw a few loops and lines."
)


@click.command()
@json_option
def devices(as_json: bool) -> None:
    """List the pads that are plugged in, those that cannot be opened too."""
    from penward.drivers.discovery import list_other_hid_devices, list_pads

    pads = list_pads()
    if as_json:
        print_json(pads)
        return
    if pads:
        rows = [(pad.name, pad.kind, pad.usb_id, pad.driver or "-", pad.path or "-") for pad in pads]
        print_table(("name", "kind", "USB id", "driver", "path"), rows)
    else:
        click.echo("No pad, touch screen or USB serial port was found.")
    for pad in pads:
        if pad.fault:
            click.echo(f"\n{pad.fault}: {pad.fix}")
    if others := list_other_hid_devices():
        click.echo("\nNo driver reads these HID devices. `penward record --path` saves what one sends.")
        print_table(("name", "USB id", "path"), [(other.name, other.usb_id, other.path) for other in others])


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--seconds", type=click.FloatRange(0.1, 120), default=10.0, show_default=True)
@click.option("--driver", type=click.Choice(get_args(DriverName)), help="In place of the settings' pad.")
@click.option("--path", metavar="NODE", help="In place of the settings' pad.")
@json_option
def record(file: Path, seconds: float, driver: DriverName | None, path: str | None, as_json: bool) -> None:
    """Save the pad's raw input to FILE, for a bug report. Stop the daemon first.

    --path takes any HID device, even one that no driver reads.
    Do not record a real signature: the file is not encrypted.
    """
    from penward.drivers import recordings

    pad = current_settings().pad or PadSettings()
    is_hid_node = path and Path(path).resolve().name.startswith("hidraw")
    if driver not in (None, pad.driver) or (is_hid_node and not driver and path != pad.path):
        pad = PadSettings(driver or "auto")
    pad = msgspec.structs.replace(pad, path=path or pad.path)
    say(RECORDING_WARNING)
    reads = recordings.record(pad, file, seconds, lambda name: say(f"Recording {name} for {seconds:g} s."))
    if as_json:
        print_json({"file": str(file), "reads": reads})
    else:
        click.echo(f"Saved {reads} reads from the pad to {file}.")
    if not reads:
        say("The pad sent nothing. Draw on it while recording, or see `penward doctor`.")


@click.command()
@click.argument("files", nargs=-1, type=click.Path(dir_okay=False, path_type=Path))
@click.option("--driver", type=click.Choice(SERIAL_DRIVERS), default="summagraphics", show_default=True)
@click.option("--link", type=click.Path(path_type=Path), help="Offer the port at this fixed path.")
@click.option(
    "--every",
    type=click.FloatRange(0, 3600),
    metavar="SECONDS",
    help="Play each file after this pause, not when Enter is pressed.",
)
@json_option
def simulate(
    files: tuple[Path, ...], driver: DriverName, link: Path | None, every: float | None, as_json: bool
) -> None:
    """Offer a pad on a pseudo-terminal, print its path, and write signatures or recordings on it.

    Each line of standard input plays a signature: an empty line the next of FILES, any other the file
    that it names. The pad stays plugged in until it is interrupted.
    """
    from penward.drivers.errors import PadError
    from penward.drivers.simulators import SimulatedPad
    from penward.models.errors import ModelsError

    waiting = [(str(file), _samples(file)) for file in files]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), SimulatedPad(driver, link) as pad:
        if as_json:
            print_json({"driver": driver, "path": pad.path})
        else:
            click.echo(pad.path)
        say(f'Put this in the settings:\n\n[pad]\ndriver = "{driver}"\npath = "{pad.path}"\n')
        if every is None:
            say("Press Enter to play the next file, or type the name of another. Ctrl-C unplugs the pad.")
        for line in sys.stdin if every is None else _after_each(every, len(files)):
            try:
                if name := line.strip():
                    waiting.insert(0, (name, _samples(Path(name))))
                if waiting:
                    name, samples = waiting.pop(0)
                    pad.play(samples)
                    say(f"Played {name}.")
            except (ModelsError, PadError, OSError) as error:
                say(str(error))
        threading.Event().wait()


def _after_each(pause_s: float, count: int) -> Iterator[str]:
    for _ in range(count):
        time.sleep(pause_s)
        yield ""


def _samples(file: Path) -> list[PenSample]:
    from penward.edge.capture.ink import to_samples
    from penward.edge.cli.files import read_signature_or_recording

    return to_samples(read_signature_or_recording(file))
