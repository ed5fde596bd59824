"""Bytes to pen samples: pad protocols, transports, simulators and recordings."""
