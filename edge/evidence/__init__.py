"""Evidence for a dispute: the digest of the ink, the ink sealed to a key held elsewhere, and their check."""
