"""`penward demo`: a real daemon and a real broker, with a simulated pad and a synthetic customer."""

from penward.edge.demo.script import show

__all__ = ["show"]
