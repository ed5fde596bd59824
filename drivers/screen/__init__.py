"""A pad's own screen: what it shows, where its buttons lie, and which of them the pen taps."""
