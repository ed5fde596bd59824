"""Changing the terminal's signing key. The old one vouches for the new, so a till's pin can follow."""

from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from penward.edge.protocol.proofs import KeyChange
from penward.edge.protocol.requests import Request
from penward.edge.service.call import Call


async def new_key(call: Call[Request]) -> dict[str, Any]:
    terminal, store, key = call.terminal, call.terminal.store, Ed25519PrivateKey.generate()
    change = KeyChange(
        terminal=terminal.settings.terminal,
        old_key=store.public_key,
        new_key=key.public_key().public_bytes_raw().hex(),
        time=terminal.wall_clock.stamp(),
    ).signed(store.signing_key)
    with store.transaction():
        call.audit("change signing key", detail=change.new_key)
        store.set_signing_key(key, [*store.key_changes, change])
    return {"public_key": change.new_key, "key_changes": store.key_changes}
