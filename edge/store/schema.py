"""The store's format. Migration N takes format N - 1 to N; a released migration is never edited.

Columns marked "sealed" are encrypted and bound to their row's writer or decision. `at` and `until` are on the
running clock. A `tag` is a keyed hash of a writer's name, and a `request` a hash of a request's id.
"""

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
)
