"""The `penward` command. A command's module loads when it is asked for, and its libraries later still."""

import os
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from penward.drivers.errors import PadError
from penward.edge.cli.common import EXIT_ERROR, JSON_WANTED, print_json, say
from penward.edge.protocol.errors import Denial, Fault, Mistake, Refusal
from penward.models.errors import ModelsError

_MODULES = {
    "signing": ("enrol", "verify", "capture", "confirm", "dispute"),
    "bulk": ("enrol-all",),
    "records": ("writers", "erase", "unlock", "export", "key", "status"),
    "journal": ("history", "audit", "receipt", "evidence"),
    "check": ("check", "keygen"),
    "running": ("run", "demo"),
    "console": ("console",),
    "backups": ("backup", "restore", "init"),
    "fleet": ("fleet",),
    "office": ("office",),
    "files": ("inspect", "convert"),
    "plot": ("plot",),
    "evaluate": ("evaluate",),
    "pads": ("devices", "record", "simulate"),
    "doctor": ("doctor",),
    "bench": ("bench",),
}
_HOMES = {command: module for module, commands in _MODULES.items() for command in commands}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_HOMES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _HOMES:
            return None
        command: click.Command = getattr(
            import_module(f"{__name__}.{_HOMES[cmd_name]}"), cmd_name.replace("-", "_")
        )
        return command

    def invoke(self, ctx: click.Context) -> Any:
        # Python and click both leave with 1 on a fault, which a till would read as a reject.
        try:
            return super().invoke(ctx)
        except click.exceptions.Exit, click.UsageError:
            raise
        except BrokenPipeError:
            os._exit(EXIT_ERROR)  # the reader has gone, so there is nowhere to flush to
        except (Exception, KeyboardInterrupt) as error:
            refusal = _as_refusal(error)
        if ctx.meta.get(JSON_WANTED):
            print_json({"status": "error", "error": refusal.to_json()})
        say(f"penward: {refusal} [{refusal.code}]")
        raise click.exceptions.Exit(EXIT_ERROR)


def _as_refusal(error: BaseException) -> Refusal:
    match error:
        case Refusal():
            return error
        case ModelsError():
            return Mistake.of(error)
        case PadError():
            return Fault("pad_absent", str(error))
        case click.ClickException() | UnicodeError():
            return Mistake("bad_input", str(error))
        case OSError():
            return Mistake(
                "bad_file", f"{error.filename}: {error.strerror}" if error.filename else str(error)
            )
        case KeyboardInterrupt() | click.Abort():
            return Denial("cancelled", "interrupted")
        case ModuleNotFoundError():
            extras = "One of Penward's extras brings it: `demo`, `office`, `plot` or `train`"
            return Fault("not_installed", f"this needs {error.name}. {extras}")
    import traceback

    traceback.print_exception(error)
    return Fault("internal", "this is a fault in Penward", "please report it with the lines above")


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "--config",
    type=click.Path(path_type=Path),
    envvar="PENWARD_CONFIG",
    metavar="FILE",
    help="The settings.  [default: $PENWARD_CONFIG, then /etc/penward/penward.toml]",
)
@click.version_option(package_name="penward")
def main(config: Path | None) -> None:
    """Verify signatures, from a pen on the pad to a decision over MQTT.

    Exit status: 0 success or accept, 1 reject, 2 error, 3 retry.
    """
    # The matrices are small: BLAS threads cost start-up time and idle processor, and gain nothing.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
