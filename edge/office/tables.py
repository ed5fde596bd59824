"""The tables of what the office gathers. Times are in UTC."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Double,
    Index,
    Integer,
    LargeBinary,
    SmallInteger,
    Table,
    Text,
    UniqueConstraint,
)

from penward.edge.office.database import metadata

PLACE = ("terminal", "stream", "epoch", "seq")  # which no two records share

secrets = Table(
    "secrets", metadata, Column("name", Text, primary_key=True), Column("secret", LargeBinary, nullable=False)
)

terminals = Table(
    "terminals",
    metadata,
    Column("name", Text, primary_key=True),
    Column("public_keys", Text, nullable=False),  # those pinned, then those they vouch for, joined by spaces
    Column("due_at", Double, nullable=False, default=0),  # for a poll, in seconds since 1970
    Column("unanswered", Integer, nullable=False, default=0),  # polls in a row
    # The rest is from its last report.
    Column("polled_at", Double, nullable=False, default=0),
    Column("heard_at", Double),
    Column("by_file", Boolean, nullable=False, default=False),
    Column("clock_ahead_s", Double),
    Column("has_office_key", Boolean, nullable=False, default=False),
    Column("listing", Text),
    Column("fleet", Text),
    Column("health", Text),  # as JSON
)
TRUSTED = terminals.c.public_keys != ""

runs = Table(
    "runs",
    metadata,
    Column("terminal", Text, primary_key=True),
    Column("series", Text, primary_key=True),
    Column("epoch", Text, primary_key=True),
    Column("last", BigInteger, nullable=False),
    Column("gathered", BigInteger, nullable=False),  # the cursor
    Column("acknowledged", BigInteger, nullable=False),  # as far as the terminal knows
    Column("lost", BigInteger, nullable=False),  # behind the cursor, and gone before the office could ask
)

records = Table(
    "records",
    metadata,
    Column("position", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("terminal", Text, nullable=False),
    Column("stream", Text, nullable=False),
    Column("epoch", Text, nullable=False),
    Column("seq", BigInteger, nullable=False),
    Column("time", DateTime, nullable=False),
    Column("outcome", Text),  # or an audit event's action
    Column("sale", Text),  # the id of the decision or capture that it is, or is about
    Column("context_key", LargeBinary),  # a hash, as a context may be too long for an index
    Column("writer_key", LargeBinary),  # a hash, which is all that a notice of erasure has
    Column("form", SmallInteger, nullable=False),
    Column("record", Text, nullable=False),  # as JSON
    UniqueConstraint(*PLACE),
    Index("records_by_time", "stream", "time"),
    # With the outcome in it, a terminal's plot and its rare outcomes need no row that they do not show.
    Index("records_by_terminal", "terminal", "stream", "time", "outcome"),
    Index("records_by_outcome", "outcome", "time"),
    Index("records_by_sale", "sale"),
    Index("records_by_context", "context_key"),
    Index("records_by_writer", "writer_key"),
)

evidence = Table(
    "evidence",
    metadata,
    Column("position", BigInteger, primary_key=True, autoincrement=False),  # of its record
    Column("erased_by", Text, index=True),  # the terminal whose notice dooms it, unless it is on hold
    Column("held", Boolean, nullable=False, default=False),  # by `office hold`
    Column("file", Text, nullable=False),
)

# So that a record which comes late loses its name too.
erased = Table(
    "erased",
    metadata,
    Column("writer_key", LargeBinary, primary_key=True),
    Column("scope", Text, primary_key=True),  # see `erasure.scopes_of`
    Column("until", DateTime, nullable=False),
)

# Which terminals have given notice of each erasure. Its time is the same at all of them, and so names it.
notices = Table(
    "notices",
    metadata,
    Column("erased_at_ms", BigInteger, primary_key=True, autoincrement=False),
    Column("terminal", Text, primary_key=True),
    Column("fleet", Text),
    Column("writer_key", LargeBinary, index=True),
)
