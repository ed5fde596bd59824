"""Everything that a terminal remembers, in one SQLite file whose personal contents are all encrypted."""

from penward.edge.store.store import STORE_FILE, Store

__all__ = ["STORE_FILE", "Store"]
