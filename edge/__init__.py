"""The terminal: capture, one service that holds every rule, the store, and thin fronts on it."""
