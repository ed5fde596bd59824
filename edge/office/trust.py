"""The office's own key, and the terminals whose keys it trusts."""

import os
import re
from collections.abc import Sequence

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from sqlalchemy import Engine, select

from penward.edge.office.database import upsert, writing
from penward.edge.office.tables import secrets, terminals
from penward.edge.protocol.errors import Mistake
from penward.edge.settings import Settings


def office_key(engine: Engine) -> Ed25519PrivateKey:
    """It is in the database, so that every process has it and a backup brings it back."""
    with writing(engine) as connection:
        new = {"name": "office key", "secret": os.urandom(32)}
        connection.execute(upsert(connection, secrets).values(new).on_conflict_do_nothing())
        secret = connection.scalar(select(secrets.c.secret).where(secrets.c.name == new["name"]))
    return Ed25519PrivateKey.from_private_bytes(secret)


def trust(engine: Engine, terminal: str, public_keys: Sequence[str]) -> None:
    """These keys take the place of any that the terminal had, with all that those vouched for."""
    try:
        Settings(terminal=terminal)
    except ValueError as error:
        raise Mistake("bad_input", str(error)) from None
    keys = [key.strip().lower() for key in public_keys]
    if not all(re.fullmatch("[0-9a-f]{64}", key) for key in keys):
        advice = "give the 64 hex digits that `penward key` prints on the terminal"
        raise Mistake("bad_key", "that is not a terminal's public key", advice)
    values = {"public_keys": " ".join(keys), "due_at": 0, "unanswered": 0}
    with writing(engine) as connection:
        insert = upsert(connection, terminals).values(name=terminal, **values)
        connection.execute(insert.on_conflict_do_update(index_elements=["name"], set_=values))


def distrust(engine: Engine, terminal: str) -> None:
    """What has been gathered from it stays, and so does its fleet, for erasures to reach those rows."""
    with writing(engine) as connection:
        change = terminals.update().where(terminals.c.name == terminal).values(public_keys="")
        if not connection.execute(change).rowcount:
            raise unknown_terminal(terminal)


def unknown_terminal(name: str) -> Mistake:
    advice = "`penward office terminals` lists them"
    return Mistake("unknown_terminal", f"the office knows no terminal {name!r}", advice)
