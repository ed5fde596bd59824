import base64
import struct

import pytest

from penward.models import SignatureError, read_signature
from penward.models.formats import describe_ink, parse_signature

# X and Y at 100 a millimetre, T at 10,000 a second, F up to 511, and S.
CHANNELS = bytes.fromhex("c160 80b480 80b480 80e9c4 60000001ff 00")
POINTS = [(32768, 32668, 65400, 511, 1), (32868, 32768, 65500, 0, 0), (33068, 32968, 64, 511, 1)]
EXPECTED = {
    "t": [0, 0.01, 0.02],
    "x": [0, 1, 3],
    "y": [-1, 0, 2],
    "contact": [1, 0, 1],
    "pressure": [1, 0, 1],
}


def points(switch="B"):
    return b"\0\0\3" + b"".join(struct.pack(">4H" + switch, *point) for point in POINTS)


def edition_2014(signatures=1):
    representation = bytes(9 + 5) + b"\2" + bytes(10) + CHANNELS + points() + b"\0\0"
    lengths = struct.pack(">IHBI", len(representation) + 19, signatures, 0, len(representation) + 4)
    return b"SDI\x00020\0" + lengths + representation


RECORD = b"SDI\0 10\0" + CHANNELS + b"\0\0" + points()
FORMS = {
    "2007": RECORD,
    "2014, with quality blocks": edition_2014(),
    "a tip switch of two bytes": b"SDI\0 10\0" + CHANNELS + b"\0\0" + points("H"),
    "extended data": b"SDI\0 10\0" + CHANNELS + b"\0\x80" + points() + b"\0\5hello",
    "a vendor's header": bytes(range(100, 200)) + RECORD,
    "Base64": base64.encodebytes(RECORD),
    "CBEFF": b'<BIR xmlns="http://iso.prg/19785"><BIR><BDB>\n%b</BDB></BIR></BIR>'
    % base64.encodebytes(RECORD),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_points_with_time_unwrapped(form):
    assert parse_signature(FORMS[form]).to_json() == EXPECTED


def test_a_real_record_has_its_constant_rate_and_counts_to_the_metre(shared_data):
    signature = read_signature(shared_data / "formats/iso19794-7/newA.sign")
    assert (len(signature), len(signature.strokes), signature.t[-1]) == (151, 3, 150 / 200)
    assert (signature.x[0], signature.y[0]) == pytest.approx((651 / 11.812, 352 / 11.812))
    assert signature.pressure[1] == 14 / 512


def test_time_differences_add_up():
    record = b"SDI\0 10\0" + bytes.fromhex("c080 00 00 80b480 0000 000002 800080000000 806480000003")
    assert parse_signature(record).t.tolist() == [0, 0.03]


def test_a_record_without_time_can_be_inspected():
    assert (
        describe_ink(b"SDI\0 10\0" + bytes.fromhex("c000 00 00 0000 000001 80008000"))["duration_s"] is None
    )


def test_a_record_cut_off_anywhere_is_refused():
    for length in range(4, len(RECORD)):
        with pytest.raises(SignatureError, match="ends early"):
            parse_signature(RECORD[:length])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (RECORD.replace(b" 10", b"030"), "export the 2007 or 2014"),
        (edition_2014(signatures=2), "holds 2 signatures"),
        (RECORD.replace(b"\0\0\3", b"\xff\xff\xff"), "more than 30000 points"),
        (b"SDI\0 10\0" + bytes(7), "no points with X and Y"),
        (base64.b64encode(RECORD)[:-3], "Base64 .* is broken"),
        (b"<BIR><BDB>AAAA</BDB></BIR>", "without encryption"),
    ],
)
def test_other_records_are_refused_with_the_cause(data, message):
    with pytest.raises(SignatureError, match=message):
        parse_signature(data)


@pytest.mark.parametrize(
    ("width", "record"),
    [
        (
            41.2,
            "80b48080b48080e9c4600000ffff0000000000038000812c0000800001880c80000064000000901880641388ffff01",
        ),
        (
            400,
            "809a00809a0080e9c4600000ffff0000000000038000801e000080000187d0800000640000008fa0800a1388ffff01",
        ),
        (
            4000,
            "80800080800080e9c4600000ffff00000000000380008003000080000187d0800000640000008fa080011388ffff01",
        ),
    ],
)
def test_records_that_release_0_1_0_wrote_in_counts_to_the_millimetre_keep_their_size(width, record):
    signature = parse_signature(b"SDI\0 10\0\xc1\x60" + bytes.fromhex(record))
    assert (signature.width_mm, signature.height_mm, signature.duration_s) == (width, 2, 0.5)
