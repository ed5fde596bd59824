"""All that is held on a person, as a page that they can read. It needs no other file, and runs no script."""

from html import escape
from typing import Any

from tabulate import tabulate

from penward.edge.cli.journal import COLUMNS
from penward.models import Signature
from penward.models.pictures.receipt import draw

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Your signature data</title>
<style>
body { font: 11pt sans-serif; margin: 2em; overflow-wrap: anywhere }
td, th { padding: 2pt 8pt; text-align: left }
svg { width: 16em; height: 7em; border: 1px solid #ccc }
</style>
<h1>Your signature data</h1>
"""
_SIGNATURES = {
    "references": "Signatures that new ones are compared with",
    "recent": "Recent signatures, which are kept for a short time",
    "disputed": "Signatures that were reported as frauds",
}
_HISTORY = {"decisions": "decision", "captures": "capture", "audit": "audit"}


def page(held: dict[str, Any]) -> str:
    facts = [
        (name.replace("_", " "), value)
        for name, value in held.items()
        if name not in (*_HISTORY, "signatures")
    ]
    parts = [_HEAD, tabulate(facts, tablefmt="html", disable_numparse=True)]
    for kind, signatures in held["signatures"].items():
        pictures = [draw(Signature(**each), "svg").decode() for each in signatures]
        parts += [f"<h2>{_SIGNATURES[kind]}</h2>", *(pictures or ["<p>None.</p>"])]
    for name, stream in _HISTORY.items():
        columns = (*COLUMNS[stream], *(() if stream == "audit" else ("context", "prompt")))
        rows = [[row.get(column) for column in columns] for row in held[name]]
        table = tabulate(rows, columns, "html", disable_numparse=True) if rows else "<p>None.</p>"
        parts += [f"<h2>{escape(name.capitalize())}</h2>", table]
    return "\n".join(parts)
