"""Ink drawn for people."""
