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
        (f"{FORMAT}<trace>0 0 0,1 1</trace>", "does not have the 3 values"),
        (f"{FORMAT}<trace>0 0 0,1 1 200</trace><trace>2 2 0</trace>", "start again in each stroke"),
        (
            FORMAT.replace('<channel name="T"', '<channel name="F"/><channel name="T"')
            + "<trace>0 0 0</trace>",
            "4 values",
        ),
        (
            '<canvasTransform><mapping type="mathml"/></canvasTransform><trace>1 2</trace>',
            "not an affine map",
        ),
        ('<timestamp xml:id="a" timestampRef="#a"/><trace>1 2</trace>', "refers to itself"),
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


def traces(attributes, times=((0, 10), (0,), (0, 10))):
    bodies = (",".join(f"{at} {at} {t}" for at, t in enumerate(stroke)) for stroke in times)
    return "".join(f"<trace {each}>{body}</trace>" for each, body in zip(attributes, bodies, strict=True))


OFFSETS = [f'timeOffset="{ms}"' for ms in (0, 400, 900)]
CONTEXTS = [f'contextRef="#{name}"' for name in "abc"]
RUNNING = ((0, 10), (400,), (900, 910))
STAMPS = """<definitions><timestamp xml:id="s" timeString="2024-05-06T09:00:00Z"/>
    <timestamp xml:id="t" timestampRef="#s" timeOffset="400"/>
    <context xml:id="a" timestampRef="#s"/><context xml:id="b" timestampRef="#t"/>
    <context xml:id="c"><timestamp time="1714986000900"/></context></definitions>"""
TIMED = {
    "offsets, after a dot": traces(OFFSETS),
    "offsets that T already includes": traces(OFFSETS, RUNNING),
    "timestamps": STAMPS + traces(CONTEXTS),
    "timestamps that T already includes": STAMPS + traces(CONTEXTS, RUNNING),
    "both": STAMPS + traces([*CONTEXTS[:2], CONTEXTS[1] + ' timeOffset="500"']),
    "T running on within a context": STAMPS
    + traces([CONTEXTS[0], *CONTEXTS[1:2] * 2], ((0, 10), (0,), (500, 510))),
    "respectTo": STAMPS
    + "<trace>0 0 0,1 1 10</trace>"
    + FORMAT.replace('"T"', '"T" respectTo="#t"')
    + "<trace>0 0 0</trace><trace>0 0 500,1 1 510</trace>",
}


@pytest.mark.parametrize("form", TIMED)
def test_each_way_to_give_a_traces_start_gives_the_same_times(form):
    signature = read(
        FORMAT.replace('"T"', '"T" respectTo="#s"' if form == "respectTo" else '"T"') + TIMED[form]
    )
    assert signature.t[signature.contact].tolist() == pytest.approx([0, 0.01, 0.4, 0.9, 0.91], abs=1e-6)


def test_an_intermittent_channel_starts_at_its_default():
    tip = '<intermittentChannels><channel name="S" default="T"/></intermittentChannels>'
    signature = read(f"<traceFormat>{XYT}{tip}</traceFormat><trace>0 0 0,1 1 10 F,2 2 20,3 3 30 T</trace>")
    assert signature.contact.tolist() == [True, False, False, True]


@pytest.mark.parametrize(
    ("unused", "value"),
    [
        ('<channel name="F"/>', ""),
        ('<channel name="F"/>', "0"),
        ('<channel name="S"/>', "?"),
        ('<intermittentChannels><channel name="S"/></intermittentChannels>', ""),
    ],
)
def test_a_channel_that_is_declared_and_unused_is_left_out(unused, value):
    signature = read(f"<traceFormat>{XYT}{unused}</traceFormat><trace>0 0 0 {value},1 1 10 {value}</trace>")
    assert signature.to_json() == {"t": [0, 0.01], "x": [0, 1], "y": [0, -1], "contact": [True, True]}


def test_a_canvas_transform_moves_the_traces_of_its_context_alone():
    signature = read(
        f"""{FORMAT}<definitions><context xml:id="plain"/><context xml:id="turned" canvasTransformRef="#m"/>
        <canvasTransform xml:id="m"><mapping type="affine"><affine>0 2 1, -1 0 0,</affine></mapping>
        </canvasTransform><context xml:id="cm" contextRef="#turned">
        <canvas>{FORMAT.replace("mm", "cm")}</canvas>
        </context></definitions><traceGroup contextRef="#turned"><trace>3 4 0</trace>
        <trace contextRef="#plain">3 4 10</trace><trace contextRef="#cm">3 4 20</trace></traceGroup>"""
    )
    assert np.array([signature.x, signature.y])[:, signature.contact].T.tolist() == [
        [9, 3],
        [3, -4],
        [90, 30],
    ]
