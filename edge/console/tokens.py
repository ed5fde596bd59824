"""The console's two tokens: the staff's, and a lesser one for a screen that faces the customer."""

import hmac
import re
import secrets
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import quote

from penward.edge.errors import Refusal
from penward.edge.settings import ConsoleSettings
from penward.edge.state_dir import write_private

HOST = "127.0.0.1"
GENERATED = "console.token"
_SOUND = re.compile(r"[!-~]{16,256}")

Role = Literal["staff", "customer"]


class Tokens(NamedTuple):
    staff: str
    customer: str

    @classmethod
    def read(cls, settings: ConsoleSettings, state_dir: Path) -> "Tokens":
        """With none in the settings, a token is made and kept. The state folder must be locked."""
        staff, origin = settings.token, "[console] token"
        if staff is None:
            file = settings.token_file or state_dir / GENERATED
            origin = f"the console's token in {file}"
            try:
                if not settings.token_file and not file.exists():
                    write_private(file, secrets.token_urlsafe(24).encode())
                staff = file.read_text(encoding="utf-8-sig", errors="replace").strip()
            except OSError as error:
                advice = "use sudo" if isinstance(error, PermissionError) else "check the path"
                raise Refusal(
                    "bad_settings", f"{origin} cannot be used ({error.strerror}): {advice}"
                ) from None
        if not _SOUND.fullmatch(staff):
            advice = "use 16 to 256 ASCII characters with no spaces, or set none and one is made for you"
            raise Refusal("bad_settings", f"{origin} will not do: {advice}")
        return cls(staff, hmac.digest(staff.encode(), b"penward customer screen", "sha256")[:16].hex())

    def role_of(self, offered: str) -> Role | None:
        encoded = offered.encode(errors="replace")
        if hmac.compare_digest(encoded, self.staff.encode()):
            return "staff"
        return "customer" if hmac.compare_digest(encoded, self.customer.encode()) else None


def address(settings: ConsoleSettings, token: str) -> str:
    """A browser sends no fragment to any server, so the token stays out of request lines and referrers."""
    return f"http://{HOST}:{settings.port}/#token={quote(token, safe='')}"
