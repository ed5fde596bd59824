"""The console's two tokens: the staff's, and a lesser one for a screen that faces the customer."""

import hmac
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import quote

from penward.edge.api.http.server import LOOPBACK, read_token
from penward.edge.settings import ConsoleSettings

GENERATED = "console.token"

Role = Literal["staff", "customer"]


class Tokens(NamedTuple):
    staff: str
    customer: str

    @classmethod
    def read(cls, settings: ConsoleSettings, state_dir: Path) -> Tokens:
        """With none in the settings, a token is made and kept. The state folder must be locked."""
        file = settings.token_file or state_dir / GENERATED
        staff = settings.token or read_token(file, make=not settings.token_file)
        return cls(staff, hmac.digest(staff.encode(), b"penward customer screen", "sha256")[:16].hex())


def address(settings: ConsoleSettings, token: str) -> str:
    """A browser sends no fragment to any server, so the token stays out of request lines and referrers."""
    return f"http://{LOOPBACK}:{settings.port}/#token={quote(token, safe='')}"
