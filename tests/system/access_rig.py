"""What a guarded broker needs: certificates, passwords and the shipped access list."""

import datetime
import ipaddress
import subprocess
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

ACCESS_LIST = Path(__file__).parents[2] / "systemd" / "mosquitto.acl"


class Authority:
    def __init__(self, folder, name):
        self.folder, self.name, self.key = folder, name, None
        self.file = self.issue(name)["cert_file"]

    def issue(self, name, address="127.0.0.1", from_day=-1):
        """The first certificate is the authority's own."""
        key = ec.generate_private_key(ec.SECP256R1())
        first, self.key = self.key is None, self.key or key
        start = datetime.datetime.now(datetime.UTC) + datetime.timedelta(days=from_day)
        subject, issuer = (x509.Name.from_rfc4514_string(f"CN={each}") for each in (name, self.name))
        certificate = (
            x509.CertificateBuilder(
                issuer,
                subject,
                key.public_key(),
                x509.random_serial_number(),
                start,
                start + datetime.timedelta(2),
            )
            .add_extension(x509.BasicConstraints(ca=first, path_length=None), critical=True)
            .add_extension(x509.KeyUsage(True, *[False] * 4, first, *[False] * 3), critical=True)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
            .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(self.key.public_key()), False)
            .add_extension(
                x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(address))]), False
            )
            .sign(self.key, hashes.SHA256())
        )
        files = {f"{kind}_file": self.folder / f"{self.name}-{name}.{kind}" for kind in ("cert", "key")}
        pem = serialization.Encoding.PEM
        files["cert_file"].write_bytes(certificate.public_bytes(pem))
        files["key_file"].write_bytes(
            key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        )
        return files

    def listener(self, **options):
        files = self.issue("broker", **options)
        return f"cafile {self.file}\ncertfile {files['cert_file']}\nkeyfile {files['key_file']}\n"


def write_passwords(path, users):
    """Each user's password is its name and " secret"."""
    path.write_text("".join(f"{user}:{user} secret\n" for user in users))
    subprocess.run(["mosquitto_passwd", "-U", path], check=True)
    return path
