"""The TOML settings. A key that nothing reads is refused by name."""

import ipaddress
import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from penward.drivers.settings import PadSettings
from penward.edge.protocol.actions import CONSOLE_ADMIN, on_branch
from penward.edge.protocol.errors import Mistake
from penward.models.verdict import Level

SYSTEM_SETTINGS = Path("/etc/penward/penward.toml")
FLEET_TOPICS = "fleet"  # beside the terminals' own, under penward/

Port = Annotated[int, Meta(ge=1, le=65535)]


class MqttSettings(Struct, frozen=True, forbid_unknown_fields=True):
    host: Annotated[str, Meta(min_length=1)] = "127.0.0.1"
    port: Port | None = None
    admin: tuple[str, ...] = ()
    sent_ink: bool | None = None
    username: str | None = None
    password: str | None = None
    password_file: Path | None = None
    tls: bool = False
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    allow_unencrypted: bool = False
    home_assistant: bool = False

    def __post_init__(self) -> None:
        check_admin(self.admin, on_branch("admin"))
        if not (self.encrypted or self.allow_unencrypted or _is_this_machine(self.host)):
            raise ValueError(
                f"the broker {self.host} is on another machine, so it needs TLS: set `tls = true` or "
                "`ca_file`, or accept the risk with `allow_unencrypted = true`"
            )
        if (self.password or self.password_file) and not self.username:
            raise ValueError("a password needs a `username`")
        if self.key_file and not self.cert_file:
            raise ValueError("`key_file` needs a `cert_file`")

    @property
    def encrypted(self) -> bool:
        return bool(self.tls or self.ca_file or self.cert_file)

    @property
    def address(self) -> tuple[str, int]:
        return self.host, self.port or (8883 if self.encrypted else 1883)


class ConsoleSettings(Struct, frozen=True, forbid_unknown_fields=True):
    port: Port = 8723
    token: str | None = None
    token_file: Path | None = None
    admin: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        check_admin(self.admin, CONSOLE_ADMIN)
        if self.token is not None and self.token_file:
            raise ValueError("set `token` or `token_file`, not both")
        if self.token is not None:
            check_token(self.token)


class HttpSettings(Struct, frozen=True, forbid_unknown_fields=True):
    token_file: Path
    host: Annotated[str, Meta(min_length=1)] = "127.0.0.1"
    port: Port = 8724
    admin: tuple[str, ...] = ()
    sent_ink: bool | None = None
    cert_file: Path | None = None
    key_file: Path | None = None

    def __post_init__(self) -> None:
        check_admin(self.admin, on_branch("admin"))
        if not (self.cert_file or _is_this_machine(self.host)):
            raise ValueError(
                f"other machines can reach {self.host}, so it needs TLS: set `cert_file` and `key_file`"
            )
        if self.key_file and not self.cert_file:
            raise ValueError("`key_file` needs a `cert_file`")


class FleetSettings(Struct, frozen=True, forbid_unknown_fields=True):
    keep: Literal["all", "met"] = "all"  # with "met", other writers are fetched from head office


class OfficeSettings(Struct, frozen=True, forbid_unknown_fields=True):
    database: str | None = None  # a URL; with none, SQLite in the state folder
    port: Port = 8725  # of its page
    token_file: Path | None = None
    identity_file: Path | None = None  # the evidence key's private half, for the page to show ink


def check_admin(listed: tuple[str, ...], known: tuple[str, ...]) -> None:
    for name in listed:
        if name not in known:
            raise ValueError(f"`admin` lists {name!r}, and may list only {', '.join(known)}")


def check_token(token: str) -> None:
    if not re.fullmatch(r"[!-~]{16,256}", token):
        advice = "use 16 to 256 ASCII characters with no spaces, or set none and one is made for you"
        raise ValueError(f"the console's token will not do: {advice}")


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    terminal: str = "till-1"
    state_dir: Path = Path("/var/lib/penward")
    level: Level = "standard"
    learn: bool = True
    history_days: Annotated[float, Meta(gt=0)] = 90
    confirm_hours: Annotated[float, Meta(ge=0)] = 24
    erase_idle_days: Annotated[float, Meta(gt=0)] | None = None
    evidence_key: str | None = None
    office_key: str | None = None
    pad: PadSettings | None = None
    mqtt: MqttSettings | None = None
    http: HttpSettings | None = None
    console: ConsoleSettings | None = None
    fleet: FleetSettings = FleetSettings()
    office: OfficeSettings | None = None

    def __post_init__(self) -> None:
        name = self.terminal
        if not (0 < len(name) <= 64 and name.isprintable()) or set(name) & set("/+#"):
            raise ValueError("`terminal` is one level of a topic: use 1 to 64 characters, and no /, + or #")
        if self.evidence_key is not None:
            from penward.edge.evidence.sealing import check_recipient

            check_recipient(self.evidence_key)
        if self.office_key is not None and not re.fullmatch("[0-9a-fA-F]{64}", self.office_key):
            raise ValueError("`office_key` is the 64 hex digits that `penward office key` prints")
        if name == FLEET_TOPICS:
            raise ValueError(f"the topics under penward/{name}/ are taken: give `terminal` another name")

    def takes_sent_ink(self, chosen: bool | None) -> bool:
        """Ink in a request proves less than ink from the pad, so a terminal with a pad must opt in."""
        return self.pad is None if chosen is None else chosen


def load_settings(path: Path | None) -> Settings:
    """The given file, else the system's, else a terminal with no pad or broker in the user's own folder."""
    if path is None and not SYSTEM_SETTINGS.exists():
        home = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state"
        return Settings(state_dir=Path(home) / "penward")
    file = path or SYSTEM_SETTINGS

    def beside_the_file(_kind: type, value: Any) -> Path:
        if not isinstance(value, str) or "\0" in value:
            raise TypeError("expected a path in quotes")
        try:
            return file.absolute().parent / Path(value).expanduser()
        except RuntimeError:
            raise ValueError("there is no such home folder: give the path in full") from None

    try:
        table = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        return msgspec.convert(table, Settings, dec_hook=beside_the_file)
    except OSError as error:
        raise Mistake("bad_settings", f"{file}: cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise Mistake("bad_settings", f"{file}: is not UTF-8 text", "save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise Mistake("bad_settings", f"{file}: {error}", "docs/settings.md lists every setting") from None


def _is_this_machine(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
