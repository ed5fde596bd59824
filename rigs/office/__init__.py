"""Head office under load and through faults. `make office` runs it."""
