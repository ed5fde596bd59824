"""Seeded synthetic handwriting: whole writers, and imitations of any signature."""

from penward.models.synthesis.forger import imitate
from penward.models.synthesis.writer import SyntheticWriter

__all__ = ["SyntheticWriter", "imitate"]
