"""The console's two tokens: the staff's, and a lesser one for a screen that faces the customer."""

import hmac
import secrets
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import quote

from penward.edge.protocol.errors import Mistake
from penward.edge.settings import ConsoleSettings, check_token
from penward.edge.store.folder import write_private

HOST = "127.0.0.1"
GENERATED = "console.token"

Role = Literal["staff", "customer"]


class Tokens(NamedTuple):
    staff: str
    customer: str

    @classmethod
    def read(cls, settings: ConsoleSettings, state_dir: Path) -> "Tokens":
        """With none in the settings, a token is made and kept. The state folder must be locked."""
        staff = settings.token
        if staff is None:
            file = settings.token_file or state_dir / GENERATED
            try:
                if not settings.token_file and not file.exists():
                    write_private(file, secrets.token_urlsafe(24).encode())
                staff = file.read_text(encoding="utf-8-sig", errors="replace").strip()
                check_token(staff)
            except ValueError as error:
                raise Mistake("bad_settings", f"{file}: {error}") from None
            except OSError as error:
                advice = "use sudo" if isinstance(error, PermissionError) else "check the path"
                raise Mistake(
                    "bad_settings",
                    f"the console's token in {file} cannot be used ({error.strerror})",
                    advice,
                ) from None
        return cls(staff, hmac.digest(staff.encode(), b"penward customer screen", "sha256")[:16].hex())

    def role_of(self, offered: str) -> Role | None:
        encoded = offered.encode(errors="replace")
        if hmac.compare_digest(encoded, self.staff.encode()):
            return "staff"
        return "customer" if hmac.compare_digest(encoded, self.customer.encode()) else None


def address(settings: ConsoleSettings, token: str) -> str:
    """A browser sends no fragment to any server, so the token stays out of request lines and referrers."""
    return f"http://{HOST}:{settings.port}/#token={quote(token, safe='')}"
