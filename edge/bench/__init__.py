"""Measuring speed: `penward bench`, and the gauges that the project's own benchmarks share with it."""
