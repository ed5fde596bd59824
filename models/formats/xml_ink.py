"""XML: InkML, or an ISO 19794-7 record in the ISO 19785 (CBEFF) wrapper that Wacom's software writes."""

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import ParseError, fromstring

from penward.models.errors import SignatureError
from penward.models.formats.ink import Ink
from penward.models.formats.inkml import read_inkml
from penward.models.formats.iso import read_base64_iso

MAX_TAGS = 50_000  # far more than a signature needs, and still quick to parse


def read_xml(text: str) -> Ink:
    if text.count("<") > MAX_TAGS:
        raise SignatureError(f"the XML has more than {MAX_TAGS} tags: give one signature to a file")
    try:
        root = fromstring(text.lstrip())
    except ParseError as error:
        raise SignatureError(f"the XML is broken or cut off: {error}") from None
    except DefusedXmlException:
        raise SignatureError(
            "the XML defines entities, which no signature needs: remove its DOCTYPE"
        ) from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    if (ink := next(root.iter("ink"), None)) is not None:
        return read_inkml(ink)
    if next(root.iter("SamplePointList"), None) is not None:
        raise SignatureError(
            "it is the XML form of ISO/IEC 19794-7, which is not read: export the binary full format"
        )
    records = list(root.iter("BDB"))
    if len(records) != 1:
        raise SignatureError("the XML holds neither InkML nor one ISO 19794-7 record: export one of those")
    return read_base64_iso(records[0].text or "")
