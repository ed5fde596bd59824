"""One page for a bank, a court or an examiner. It needs no other file, and runs no script."""

import base64
import hashlib
from collections.abc import Iterable, Sequence
from html import escape

from penward.edge.evidence.file import Evidence, OpenedInk
from penward.edge.evidence.wording import UNPINNED, visible
from penward.edge.protocol.decisions import Decision
from penward.models.formats.iso import write_iso
from penward.models.pictures.comparison import Comparison
from penward.models.pictures.receipt import draw
from penward.models.signature import Signature

_SOURCES = {
    "pad": "the terminal's own pad",
    "console": "the terminal's console, in a browser",
    "sent": "an MQTT request: the terminal did not see it written",
    "http": "an HTTP request: the terminal did not see it written",
    "file": "a file: the terminal did not see it written",
}
_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width">
<title>Signature evidence</title>
<style>
@page { margin: 12mm }
body { font: 9.5pt/1.3 sans-serif; max-width: 185mm; margin: auto; color: #111; overflow-wrap: anywhere }
h1 { font-size: 16pt; margin: .4em 0 } h2 { font-size: 11pt; margin: .9em 0 .3em } p { margin: .4em 0 }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; vertical-align: top; padding: 1pt 6pt 1pt 0; border-bottom: 1px solid #ddd }
th { white-space: nowrap; width: 1% }
.pictures { display: flex; gap: 6mm } figure { flex: 1; margin: 0 }
figure svg { width: 100%; height: 40mm } .measures { table-layout: fixed } .measures th { width: auto }
td svg { width: 95%; height: 18mm }
.warning { border: 2px solid #b00020; padding: 4pt; font-weight: bold }
</style>
<h1>Signature evidence</h1>
"""


def write_report(evidence: Evidence, ink: OpenedInk) -> str:
    """HTML for evidence that has been checked and opened."""
    sections = (_proofs(evidence), _pictures(ink), _record(evidence, ink), _measures(ink), _for_examiner(ink))
    return _HEAD + "\n".join(sections) + "\n</html>\n"


def _proofs(evidence: Evidence) -> str:
    if not evidence.pinned:
        return f'<p class="warning">{escape(UNPINNED)}</p>'
    return (
        "<p>The terminal's proofs hold under the key that was pinned for this check, "
        "and this ink has the digest that the terminal signed.</p>"
    )


def _pictures(ink: OpenedInk) -> str:
    if not ink.signature.contact.any():
        return "<p>The pen never touched the pad.</p>"
    figures = [(_svg(ink.signature), "The signature.")]
    if ink.references:
        caption = (
            "The same over the references, in grey, at one size. Orange marks where it strays from them all. "
            "This is an aid to the eye, and not how the score is made."
        )
        figures.append((Comparison(ink.signature, ink.references).svg(), caption))
    shown = "".join(f"<figure>{svg}<figcaption>{caption}</figcaption></figure>" for svg, caption in figures)
    return f'<div class="pictures">{shown}</div>'


def _record(evidence: Evidence, ink: OpenedInk) -> str:
    record = ink.record
    facts: dict[str, object] = {"Outcome": "None: the signature was captured and not judged"}
    if isinstance(record, Decision):
        score = f"{record.score} of 1, against a threshold of {record.threshold}"
        facts = {"Outcome": record.outcome, "Reason": record.reason, "Level": record.level}
        facts["Score"] = None if record.score is None else score
    facts |= {
        "Writer": record.writer,
        "Erasure": "The terminal has since erased this writer"
        if record.writer != evidence.record.writer
        else None,
        "Time (UTC)": record.time
        + ("" if record.time_trusted else ", by a clock that was not known to be set"),
        "Terminal": record.terminal,
        "Ink came from": _SOURCES[record.source],
        "Request": record.id,
        "Context": record.context,
        "Prompt": record.prompt,
        "Number": f"{record.seq} in epoch {record.epoch}",
        "Terminal's key": evidence.public_key,
        "Ink's SHA-256": record.ink_sha256,
    }
    rows = (_row(name, [escape(visible(value))]) for name, value in facts.items() if value is not None)
    return f"<h2>What the terminal signed</h2><table>{''.join(rows)}</table>"


def _measures(ink: OpenedInk) -> str:
    inks: Sequence[Signature] = [ink.signature, *ink.references]
    rows = (
        _row("", ["This signature", *(f"Reference {number}" for number in range(1, len(inks)))]),
        _row("Picture", (_svg(each) if each.contact.any() else "" for each in inks)),
        _row("Duration", (f"{each.duration_s:.2f} s" for each in inks)),
        _row("Strokes", (str(len(each.strokes)) for each in inks)),
        _row("Size", (f"{each.width_mm:.0f} × {each.height_mm:.0f} mm" for each in inks)),
    )
    heading = "Comparison with the first references" if ink.references else "Measures"
    return f'<h2>{heading}</h2><table class="measures">{"".join(rows)}</table>'


def _for_examiner(ink: OpenedInk) -> str:
    def link(signature: Signature, name: str) -> str:
        data = base64.b64encode(write_iso(signature)).decode()
        return f'<a download="{name}.iso" href="data:application/octet-stream;base64,{data}">{name}.iso</a>'

    links = [link(ink.signature, "signature")]
    links += (link(each, f"reference-{number}") for number, each in enumerate(ink.references, 1))
    return (
        "<h2>For an examiner</h2>"
        f"<p>This file holds the ink, with its timing, as ISO/IEC 19794-7 records: {', '.join(links)}. "
        f"The SHA-256 of signature.iso is {hashlib.sha256(write_iso(ink.signature)).hexdigest()}.</p>"
        "<p>This page is not signed. To confirm it, run <code>penward check</code> on the evidence file. "
        "It holds biometric data, so pass it only to those who need it.</p>"
    )


def _svg(signature: Signature) -> str:
    return draw(signature, "svg").decode()


def _row(name: str, cells: Iterable[str]) -> str:
    return f"<tr><th>{name}</th>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"
