import numpy as np
import pytest

from penward.models import SignatureError, read_signature
from penward.models.formats import describe_ink, parse_signature

XYT = '<channel name="X" units="mm"/><channel name="Y" units="mm"/><channel name="T"/>'
FORMAT = f"<traceFormat>{XYT}</traceFormat>"


def read(body):
    return parse_signature(f'<ink xmlns="http://www.w3.org/2003/InkML">{body}</ink>'.encode())


def test_differences_stay_in_force_and_y_is_turned_up():
    signature = read(f"""{FORMAT}<trace>2976 602 0,'0'-34'10,"0"34"1,1-2 0,* * *,!5!#A!60</trace>""")
    assert signature.x.tolist() == [2976, 2976, 2976, 2977, 2978, 5]
    assert signature.y.tolist() == [-602, -568, -568, -566, -564, -10]
    assert signature.t.tolist() == pytest.approx([0, 0.01, 0.021, 0.032, 0.043, 0.06])


def test_each_trace_takes_the_format_that_its_context_names():
    other = """<channel name="T" units="s"/><channel name="Y" units="cm" orientation="-ve"/>
        <channel name="X" units="in"/>"""
    signature = read(
        f"""<definitions><traceFormat xml:id="f">{other}</traceFormat><trace>9 9 9</trace>
        <context xml:id="a" traceFormatRef="#f"/><context xml:id="b" contextRef="#a"/></definitions>
        <context><inkSource>{FORMAT}</inkSource></context><trace>1 2 0</trace>
        <traceGroup contextRef="#b"><traceGroup><trace>0.5 1 1</trace></traceGroup></traceGroup>"""
    )
    ink = np.array([signature.t, signature.x, signature.y])[:, signature.contact]
    assert ink.T.tolist() == [[0, 1, -2], [0.5, 25.4, 10]]


def test_time_that_starts_again_in_each_trace_takes_the_traces_offset():
    signature = read(f'{FORMAT}<trace>0 0 0,1 1 10</trace><trace timeOffset="500">2 2 0,3 3 10</trace>')
    assert signature.t[signature.contact].tolist() == [0, 0.01, 0.5, 0.51]


def test_hovering_is_not_ink_and_a_continued_trace_is_one_stroke():
    signature = read(
        f'{FORMAT}<trace continuation="begin">0 0 0</trace><trace continuation="end">1 1 10</trace>'
        '<trace type="penUp">2 2 20</trace><trace>3 3 30</trace>'
    )
    assert signature.contact.tolist() == [True, True, False, True]


def test_real_ink_without_times_is_inspected_but_not_verified(shared_data):
    path = shared_data / "formats/inkml/reference.inkml"
    report = describe_ink(path.read_bytes())
    assert (report["strokes"], report["duration_s"]) == (13, None)
    # The file's own bounding box is about 13,450 by 7,400 counts.
    assert report["width_mm"] == pytest.approx(13_450 / 3971.76 * 25.4, rel=0.02)
    assert report["height_mm"] == pytest.approx(7400 / 5295.25 * 25.4, rel=0.02)
    with pytest.raises(SignatureError, match="no times"):
        read_signature(path)


def test_a_real_pads_capture_has_its_counted_strokes(shared_data):
    signature = read_signature(
        shared_data / "recordings/signature-pads/epadlink_epad_04df_0012.sample_capture.inkml"
    )
    assert [stroke.stop - stroke.start for stroke in signature.strokes] == [256, 25]
    assert (signature.duration_s, signature.pressure[0]) == pytest.approx((4.56, 92 / 127))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("", "no trace of ink"),
        ("<trace>1 2", "broken or cut off"),
        ("<trace>1 2 3 4</trace>", "does not have the 2 values"),
        ("<trace>1 z</trace>", "'z', which is not a number"),
        ('<traceFormat><channel name="X"/></traceFormat><trace>1</trace>', "lacks the channel X or Y"),
        ('<context xml:id="a" contextRef="#a"/><trace>1 2</trace>', "refers to itself"),
        ("<traceGroup>" * 5000 + "</traceGroup>" * 5000, "nested over 64 deep"),
        ("<a/>" * 50_000, "more than 50000 tags"),
        ("<trace>" + "1 2," * 30_001 + "</trace>", "more than 30000 points"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_inkml_is_refused_with_the_cause(body, message):
    with pytest.raises(SignatureError, match=message):
        read(body)


def test_entities_are_never_expanded():
    with pytest.raises(SignatureError, match="defines entities"):
        parse_signature(b'<!DOCTYPE ink [<!ENTITY a "1 2">]><ink><trace>&a;</trace></ink>')
