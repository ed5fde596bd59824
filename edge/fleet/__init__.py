"""Terminals that hold one key share their writers, through any broker or a file.

`record` has the rules by which changes merge, and `replica` applies them to the store. `link` spreads each
change as it is made, and `exchange` fetches whatever was missed. No terminal leads, and no clock is read.
"""
