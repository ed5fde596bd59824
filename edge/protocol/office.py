"""What head office and a terminal say to each other: the office polls, and the terminal reports.

A run is one epoch of one stream. The office has a cursor in each run, up to which it holds everything. A poll
gives those cursors, and so both acknowledges what is behind them and asks for what is ahead. Each message
stands alone, so any may be lost, repeated or carried in a file.
"""

import base64
from typing import Any, Literal, NamedTuple, Self

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from msgspec import Struct

from penward.edge.protocol.proofs import KeyChange, Signable
from penward.edge.protocol.requests import Count, Name
from penward.edge.protocol.streams import Stream

POLL_TOPIC, REPORT_TOPIC = "office/poll", "office/report"  # under penward/TERMINAL/
POLL_BATCH, REPORT_BATCH = b"office poll\n", b"office report\n"  # how each begins in a fleet file

Series = Stream | Literal["erasure"]  # notices of erasure are numbered as the streams are
Place = tuple[Stream, str, int]  # of a record: its stream, epoch and seq


class Cursor(NamedTuple):
    series: Series
    epoch: Name
    held: Count  # the office has everything up to this seq
    wanted: Count  # and asks for what follows, up to this one


class Poll(Struct, frozen=True, kw_only=True):
    sent_at: float = 0  # by the office's clock, or 0 in a file
    follow_up: bool = False
    listing: str | None = None  # of the last report that listed every run
    # False until the office knows that the terminal has its key. Until then its cursors pass over evidence.
    acknowledges: bool = False
    cursors: list[Cursor] = []


class Run(NamedTuple):
    series: Series
    epoch: Name
    last: Count
    acknowledged: Count


class Notice(Struct, frozen=True, kw_only=True):
    """Someone was erased. The office finds who from its own rows at `places`, or else from `key`."""

    erased_at: Count  # the date in milliseconds
    places: list[Place]
    key: bytes | None = None  # a hash of the name, which can be guessed, so it travels only sealed


class Page(Struct, frozen=True, kw_only=True):
    """All that the terminal still has of a run, past `after` and up to `through`."""

    series: Series
    epoch: Name
    after: Count
    through: Count
    items: list[dict[str, Any]]  # records, and evidence files for those that have one
    notices: list[Notice] = []


class Health(Struct, frozen=True, kw_only=True):
    version: str
    pad: str
    time: str
    time_trusted: bool
    writers: int
    undelivered: int
    upkeep_fault: str | None


class Report(Struct, frozen=True, kw_only=True):
    polled_at: float
    follow_up: bool
    listing: str  # changes whenever a run that is not the current epoch's may have changed
    whole: bool  # `runs` has every run, and not just the current ones and those asked about
    fleet: Name | None  # the same for terminals that share writers
    has_evidence: bool
    health: Health
    runs: list[Run]
    pages: list[Page]


class SignedPoll(Signable, frozen=True, kw_only=True):
    DOMAIN = "penward poll 1"
    NOUN = "poll"

    terminal: str
    poll: str  # as JSON
    ed25519: str = ""


class SignedReport(Signable, frozen=True, kw_only=True):
    DOMAIN = "penward report 1"
    NOUN = "report"

    terminal: str
    key_changes: str  # as JSON
    sealed: bool
    report: str  # as JSON or, if sealed, as an age file in Base64
    ed25519: str = ""

    @classmethod
    def of(cls, report: Report, terminal: str, changes: list[KeyChange], office_key: str | None) -> Self:
        content = msgspec.json.encode(report)
        return cls(
            terminal=terminal,
            key_changes=msgspec.json.encode(changes).decode(),
            sealed=office_key is not None,
            report=(base64.b64encode(_seal(content, office_key)) if office_key else content).decode(),
        )

    def opened(self, office_key: Ed25519PrivateKey) -> Report:
        """Raises ValueError or DecodeError if it is for another office, or cannot be read."""
        content = _unseal(base64.b64decode(self.report), office_key) if self.sealed else self.report
        return msgspec.json.decode(content, type=Report)


# age can seal to an Ed25519 key that is written as SSH writes it, so an office needs only one key.


def _seal(content: bytes, public_key: str) -> bytes:
    import pyrage
    from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

    key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(public_key))
    line = key.public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode()
    sealed: bytes = pyrage.encrypt(content, [pyrage.ssh.Recipient.from_str(line)])
    return sealed


def _unseal(sealed: bytes, key: Ed25519PrivateKey) -> bytes:
    import pyrage
    from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

    file = key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption())
    try:
        content: bytes = pyrage.decrypt(sealed, [pyrage.ssh.Identity.from_buffer(file)])
    except pyrage.DecryptError:
        raise ValueError("it is sealed to another office's key") from None
    return content
