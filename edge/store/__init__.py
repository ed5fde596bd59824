"""Everything that a terminal remembers, in one SQLite file whose personal contents are all encrypted."""
