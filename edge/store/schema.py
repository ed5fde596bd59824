"""The store's format. Migration N takes format N - 1 to N; a released migration is never edited.

Columns marked "sealed" are encrypted and bound to their row. `at` and `until` are on the running clock.
A `tag` is a keyed hash of a writer's name, and a `request` is a hash of a request's id.

Salvage tells a row's table by the types of its columns, so give a new table types that no other has.
"""

# Those of format 2 that format 3 has no more, each before the tables that it refers to.
OLD_TABLES = (
    "old_outbox decisions old_kept_ink sketches lessons models old_writers erasures old_epochs "
    "fleet_records fleet_buckets fleet_conflicts"
)

MIGRATIONS = (
    """
    CREATE TABLE clock (boot TEXT NOT NULL, at_boot REAL NOT NULL, last_seen REAL NOT NULL);
    INSERT INTO clock VALUES ('', 0, 0);
    CREATE TABLE secrets (name TEXT PRIMARY KEY, secret BLOB NOT NULL /* sealed */);

    CREATE TABLE writers (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        tag BLOB NOT NULL UNIQUE,
        name BLOB NOT NULL, -- sealed
        rejects INTEGER NOT NULL DEFAULT 0,
        until REAL NOT NULL DEFAULT 0
    );
    CREATE TABLE models (
        writer INTEGER PRIMARY KEY REFERENCES writers ON DELETE CASCADE,
        enrolment BLOB NOT NULL -- sealed
    );
    CREATE TABLE erasures (id BLOB PRIMARY KEY, name_hash BLOB NOT NULL /* sealed */);

    CREATE TABLE sketches (
        position INTEGER PRIMARY KEY,
        writer INTEGER NOT NULL REFERENCES writers ON DELETE CASCADE,
        accepted INTEGER NOT NULL,
        sketch BLOB NOT NULL -- sealed
    );
    CREATE INDEX sketches_by_writer ON sketches (writer, accepted);
    CREATE TABLE kept_ink (
        sketch INTEGER PRIMARY KEY REFERENCES sketches ON DELETE CASCADE,
        request BLOB NOT NULL UNIQUE,
        at REAL NOT NULL,
        ink BLOB NOT NULL -- sealed
    );
    CREATE TABLE lessons (
        position INTEGER PRIMARY KEY,
        writer INTEGER NOT NULL REFERENCES writers ON DELETE CASCADE,
        request BLOB NOT NULL UNIQUE,
        at REAL NOT NULL,
        lesson BLOB NOT NULL -- sealed
    );
    CREATE INDEX lessons_by_writer ON lessons (writer);

    CREATE TABLE epochs (position INTEGER PRIMARY KEY, epoch TEXT NOT NULL UNIQUE, last_seq INTEGER NOT NULL);
    CREATE TABLE decisions (
        position INTEGER PRIMARY KEY AUTOINCREMENT,
        epoch TEXT NOT NULL,
        seq INTEGER NOT NULL,
        writer INTEGER REFERENCES writers,
        at REAL NOT NULL,
        decision BLOB NOT NULL, -- sealed
        UNIQUE (epoch, seq)
    );
    CREATE INDEX decisions_by_writer ON decisions (writer);
    CREATE TABLE outbox (decision INTEGER PRIMARY KEY REFERENCES decisions);

    CREATE TABLE used_ids (position INTEGER PRIMARY KEY, request BLOB NOT NULL UNIQUE, at REAL NOT NULL);
    CREATE TABLE answers (
        position INTEGER PRIMARY KEY REFERENCES used_ids ON DELETE CASCADE,
        tag BLOB,
        fingerprint BLOB NOT NULL,
        at REAL NOT NULL,
        owed INTEGER NOT NULL,
        answer BLOB NOT NULL -- sealed
    );
    """,
    """
    CREATE TABLE fleet_records (
        key BLOB PRIMARY KEY,
        digest INTEGER NOT NULL,
        entry BLOB NOT NULL -- sealed
    ) WITHOUT ROWID;
    CREATE TABLE fleet_buckets (bucket INTEGER PRIMARY KEY, digest INTEGER NOT NULL, age INTEGER NOT NULL);
    CREATE TABLE fleet_conflicts (key BLOB PRIMARY KEY, rivals BLOB NOT NULL /* sealed */);
    """,
    # `released.Migration` then fills these tables from the old ones, and drops those.
    """
    ALTER TABLE writers RENAME TO old_writers;
    ALTER TABLE kept_ink RENAME TO old_kept_ink;
    ALTER TABLE epochs RENAME TO old_epochs;
    ALTER TABLE outbox RENAME TO old_outbox;

    CREATE TABLE records (
        position INTEGER PRIMARY KEY,
        tag BLOB NOT NULL UNIQUE,
        entry BLOB NOT NULL -- sealed
    );
    -- A second copy, made at each erasure, replacement or undoing, so that one lost page lets nobody back in.
    CREATE TABLE withdrawals (
        position INTEGER PRIMARY KEY,
        at REAL NOT NULL,
        tag BLOB NOT NULL UNIQUE,
        entry BLOB NOT NULL -- sealed
    );
    CREATE TABLE attachments (
        tag BLOB NOT NULL,
        fingerprint BLOB NOT NULL,
        content BLOB NOT NULL, -- sealed
        UNIQUE (tag, fingerprint)
    );
    CREATE TABLE released_erasures (
        id INTEGER PRIMARY KEY, erased_at INTEGER NOT NULL, key BLOB NOT NULL UNIQUE
    );

    -- The next five are worked out from the records.
    CREATE TABLE writers (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        tag BLOB NOT NULL UNIQUE,
        name BLOB NOT NULL, -- sealed
        skeleton BLOB NOT NULL, -- a keyed hash that names which look alike share
        enrolled INTEGER NOT NULL,
        conflict INTEGER NOT NULL,
        rejects INTEGER NOT NULL,
        until REAL NOT NULL,
        at REAL NOT NULL, -- when the record last changed
        tries TEXT NOT NULL -- what this visit's rejected tries scored, as JSON
    );
    CREATE INDEX writers_by_skeleton ON writers (skeleton);
    CREATE INDEX writers_in_conflict ON writers (id) WHERE conflict;
    CREATE TABLE marks (decision BLOB, tag BLOB, PRIMARY KEY (decision, tag)) WITHOUT ROWID;
    CREATE TABLE templates (tag BLOB PRIMARY KEY, template BLOB NOT NULL /* sealed */);
    CREATE TABLE digests (
        bucket INTEGER, tag BLOB, digest INTEGER NOT NULL, age INTEGER NOT NULL, PRIMARY KEY (bucket, tag)
    ) WITHOUT ROWID;
    CREATE TABLE buckets (bucket INTEGER PRIMARY KEY, digest INTEGER NOT NULL, age INTEGER NOT NULL);

    CREATE TABLE kept_ink (
        position INTEGER PRIMARY KEY,
        request BLOB NOT NULL UNIQUE,
        tag BLOB,
        at REAL NOT NULL,
        ink BLOB NOT NULL, -- sealed
        outdated INTEGER NOT NULL DEFAULT 0 -- signed for an enrolment that has since been replaced
    );
    CREATE INDEX kept_ink_by_writer ON kept_ink (tag);

    CREATE TABLE epochs (
        position INTEGER PRIMARY KEY,
        stream TEXT NOT NULL,
        epoch TEXT NOT NULL,
        last_seq INTEGER NOT NULL,
        UNIQUE (stream, epoch)
    );
    CREATE TABLE numbering (epoch TEXT NOT NULL, issued INTEGER NOT NULL);
    CREATE TABLE journal (
        position INTEGER PRIMARY KEY AUTOINCREMENT,
        stream TEXT NOT NULL,
        epoch TEXT NOT NULL,
        seq INTEGER NOT NULL,
        tag BLOB,
        request BLOB, -- of the decision or capture that the entry is, or is about
        at REAL NOT NULL,
        entry BLOB NOT NULL, -- sealed
        dispute INTEGER NOT NULL DEFAULT 0, -- only ever grows, and is odd while the sale is disputed
        UNIQUE (stream, epoch, seq)
    );
    CREATE INDEX journal_by_writer ON journal (tag) WHERE tag IS NOT NULL;
    CREATE INDEX journal_by_request ON journal (request) WHERE request IS NOT NULL;
    CREATE INDEX journal_beside_decisions ON journal (stream) WHERE stream != 'decision';
    CREATE INDEX journal_ever_disputed ON journal (position) WHERE dispute;
    CREATE TABLE outbox (entry INTEGER PRIMARY KEY REFERENCES journal, stream TEXT NOT NULL);
    CREATE INDEX outbox_by_stream ON outbox (stream);
    CREATE TABLE evidence (
        entry INTEGER PRIMARY KEY REFERENCES journal ON DELETE CASCADE,
        evidence BLOB NOT NULL -- sealed
    );

    -- The last three are for head office.
    CREATE TABLE acknowledged (
        run INTEGER PRIMARY KEY REFERENCES epochs ON DELETE CASCADE, seq INTEGER NOT NULL
    );
    CREATE TABLE notices (
        position INTEGER PRIMARY KEY,
        epoch TEXT NOT NULL,
        seq INTEGER NOT NULL,
        at REAL NOT NULL,
        notice BLOB NOT NULL, -- sealed
        UNIQUE (epoch, seq)
    );
    CREATE TABLE last_expired (
        tag BLOB, stream TEXT, epoch TEXT NOT NULL, seq INTEGER NOT NULL, PRIMARY KEY (tag, stream)
    ) WITHOUT ROWID;
    """,
)
