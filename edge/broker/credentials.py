"""TLS and passwords for the broker."""

import ssl
from typing import NamedTuple

from paho.mqtt.client import Client

from penward.edge.protocol.errors import Mistake
from penward.edge.settings import MqttSettings

_NOT_YET_VALID, _EXPIRED = 9, 10  # OpenSSL's verification codes


class Credentials(NamedTuple):
    username: str | None
    password: str | None
    tls: ssl.SSLContext | None

    @classmethod
    def read(cls, settings: MqttSettings) -> Credentials:
        """Read the files once, at start, so that a wrong path stops the daemon while someone is watching."""
        password, tls, setting = settings.password, None, "password_file"
        try:
            if settings.password_file:
                password = settings.password_file.read_text(encoding="utf-8-sig").rstrip("\r\n")
            if settings.encrypted:
                setting = "ca_file"
                tls = ssl.create_default_context(cafile=settings.ca_file)
                if settings.cert_file:
                    setting = "cert_file or key_file"
                    tls.load_cert_chain(settings.cert_file, settings.key_file, password="")
        except (OSError, UnicodeDecodeError) as error:
            raise Mistake("bad_settings", f"[mqtt] {setting} cannot be used: {error}") from None
        return cls(settings.username, password, tls)

    def apply(self, client: Client) -> None:
        if self.username:
            client.username_pw_set(self.username, self.password)
        if self.tls:
            client.tls_set_context(self.tls)


def explain(error: Exception) -> str:
    """Why connecting failed, with advice where there is any."""
    if not isinstance(error, ssl.SSLCertVerificationError):
        return str(error)
    dated = error.verify_code in (_NOT_YET_VALID, _EXPIRED)
    advice = (
        "check this terminal's clock, then the certificate's dates" if dated else "check `ca_file` and `host`"
    )
    return f"its certificate was refused ({error.verify_message}): {advice}"
