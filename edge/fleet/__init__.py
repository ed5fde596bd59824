"""Terminals that hold one key share their writers' records, through any broker or a file.

`link` spreads each change as it is made, and `exchange` fetches whatever was missed. `membership` passes a
new key to those who should have it. No terminal leads.
"""
