"""Rebuilds the shipped weights from seeds. It needs the `train` extra, which verifying does not."""
