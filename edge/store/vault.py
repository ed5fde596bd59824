"""The store's key, and sealing with it."""

import hmac
import os
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from penward.edge.protocol.errors import Fault
from penward.edge.store.database import DamageError
from penward.edge.store.folder import write_private

KEY_FILE = "store.key"  # the systemd credential has the same name
SERVICE_FOLDERS, CREDENTIAL_STORE = Path("/var/lib"), Path("/etc/credstore")
KEY_BYTES = 32
_NONCE_BYTES = 12


class Vault:
    """AES-256-GCM. What is sealed for one `place` opens at no other, so rows cannot be swapped."""

    def __init__(self, key: bytes) -> None:
        self.key = key
        self._cipher = AESGCM(hmac.digest(key, b"seal", "sha256"))
        self._tag_key = hmac.digest(key, b"tag", "sha256")

    def seal(self, place: bytes, content: bytes) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return nonce + self._cipher.encrypt(nonce, content, place)

    def unseal(self, place: bytes, sealed: bytes) -> bytes:
        if (content := self.salvage(place, sealed)) is None:
            raise DamageError.of("a record is damaged or was tampered with")
        return content

    def salvage(self, place: bytes, sealed: bytes) -> bytes | None:
        """As `unseal`, but None for what is damaged."""
        try:
            return self._cipher.decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], place)
        except InvalidTag, TypeError, ValueError:
            return None

    def tag(self, content: bytes) -> bytes:
        """A name for the content that says nothing of it without the key."""
        return hmac.digest(self._tag_key, content, "sha256")[:16]


def load_key(folder: Path, may_create: bool) -> bytes:
    """The systemd credential, else the private file, which a new store makes for itself."""
    sources = [Path(os.environ.get("CREDENTIALS_DIRECTORY") or folder, KEY_FILE)]
    if folder.parent == SERVICE_FOLDERS:  # root's commands need the credential while the service is stopped
        sources.insert(0, CREDENTIAL_STORE / f"{folder.name}.key")
    path = next((source for source in sources if os.access(source, os.R_OK)), folder / KEY_FILE)
    if not path.exists():
        if not may_create:
            advice = f"put {path} back or, if the key is a systemd credential, start the service or use sudo"
            raise Fault("store_key", "the store's key is missing", advice)
        write_private(path, os.urandom(KEY_BYTES))
    key = path.read_bytes()
    if len(key) < KEY_BYTES:
        raise Fault("store_key", f"{path} is too short for a key", f"it needs {KEY_BYTES} random bytes")
    return key
