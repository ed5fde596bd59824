"""Fuzz each signature file reader, and the rules that meet whatever it lets through."""

import base64
import json
import struct
from collections.abc import Callable

from penward.models import replay
from penward.models.errors import SignatureError
from penward.models.formats import parse_ink
from penward.models.formats.iso import write_iso
from penward.models.formats.json_ink import write_json
from penward.models.formats.table import write_table
from penward.models.preprocess import endpointing, quality
from penward.models.signature import Signature
from penward.models.synthesis import SyntheticWriter
from penward.models.verifier import orientation, reasons
from rigs.fuzzing import Target, main

_INKML = b"""<ink xmlns="http://www.w3.org/2003/InkML"><definitions><context xml:id="c">
<inkSource><traceFormat>
<channel name="X" units="cm"/><channel name="Y" units="cm" orientation="-ve"/><channel name="T" units="ms"/>
<channel name="F" max="1023"/><intermittentChannels><channel name="S" default="T"/></intermittentChannels>
</traceFormat>
<channelProperties><channelProperty channel="X" name="resolution" value="1000" units="1/cm"/>
</channelProperties></inkSource></context><timestamp xml:id="s" timeString="2024-05-01T10:00:00"/>
<context xml:id="d" contextRef="#c"><timestamp timestampRef="#s" timeOffset="5"/><canvasTransform>
<mapping type="affine"><affine>1 0 2,0 -1 0</affine></mapping></canvasTransform></context></definitions>
<traceGroup contextRef="#d">
<trace>2976 6 0 100 T,'10'-3'10'5,"0"3"0"1,* * * ?,1-1 0#A F</trace>
<trace timeOffset="400" type="penUp">10 20 0 0,11 21 10 0</trace></traceGroup></ink>"""

_TABLES = (
    "Export\r\n\r\nTime (ms);X [px];Y [px];Pen down;Force (%)\r\n"
    "0;1.001,5;2,25;WAHR;50\r\n10;1.002;3;FALSCH;0\r\n",
    "x\ty\tstroke\ttime\nmm\tmm\t-\t-\n1\t2\t1\t2024-05-01T10:00:00.010\n2\t3\t2\t2024-05-01T10:00:00.020\n",
    "idx,clientX,clientY,t,action\n0,1,2,0 ms,0\n0,2,3,8 ms,2\n0,3,3,9 ms,2\n0,4,5,24 ms,1\n",
)


def targets() -> list[Target]:
    references = [SyntheticWriter(1).genuine(seed) for seed in range(3)]
    short = Signature(**{name: values[:80:2] for name, values in references[0].channels.items()})
    short = short.replace(azimuth=short.x, altitude=short.y)
    rows = list(zip(short.t * 1000, short.x * 100, short.y * 100, short.contact, strict=True))
    svc = f"{len(rows)}\n" + "".join(
        f"{x:.0f} {y:.0f} {t:.0f} {int(down)} 900 450 300\n" for t, x, y, down in rows
    )
    points = [{"x": x, "y": y, "time": t, "pressure": t / 1000} for t, x, y, _ in rows]
    iso = write_iso(short)
    seeds = {
        "svc": [svc.encode(), svc.encode("utf-16"), b'2;\n"1,5";2;0;1;\n3;4;0,01;0;\n'],
        "json": [write_json(short)],
        "signature_pad": [
            json.dumps(form).encode()
            for form in (
                [points[:9], points[9:]],
                [{"points": points}],
                {"data": json.dumps({"paths": [points[:9]]})},
                [{"x": [1, 9], "y": [2, 3], "t": ["10:00:00.1", "10:00:00.2"]}],
            )
        ],
        "table": [write_table(short), *(table.encode() for table in _TABLES)],
        "inkml": [_INKML],
        "iso": [iso, _iso_2014(), b"<BIR><BDB>%b</BDB></BIR>" % base64.b64encode(iso)],
    }
    run = _reader_and_rules(references)
    return [Target(name, run, samples, (SignatureError,)) for name, samples in seeds.items()]


def _iso_2014() -> bytes:
    """X, Y, a constant DT of 200 a second, and F from 0 to 512."""
    body = bytes.fromhex("c0c0 80b480 80b480 84bc80 6000000200 000002 800080000010 806480640020 0000")
    return b"SDI\x00020\x00" + struct.pack(">IHBI", len(body) + 34, 1, 0, len(body) + 19) + bytes(15) + body


def _reader_and_rules(references: list[Signature]) -> Callable[[bytes], None]:
    habit, manner = endpointing.ClosingHabit.of(references), reasons.Manner.of(references)
    sketches = [replay.sketch(reference) for reference in references]

    def run(data: bytes) -> None:
        signature = parse_ink(data)
        quality.capture_fault(signature)
        quality.too_simple(signature)
        sketch = replay.sketch(signature)
        replay.is_copy(sketch, [sketch, *sketches])
        reasons.main_difference(manner, signature)
        orientation.orientation_fault(signature, references[0], lambda _: True)
        if not 0 < endpointing.closing_pause(habit, signature) <= endpointing.LONGEST_WAIT_S:
            raise AssertionError("the closing pause is out of range")
        write_iso(signature)

    return run


if __name__ == "__main__":
    main(targets())
