"""Signatures to verdicts. Names load on first use, so that reading a file does not start numba."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from penward.models.errors import EnrolmentError as EnrolmentError
    from penward.models.errors import ModelFormatError as ModelFormatError
    from penward.models.errors import ModelsError as ModelsError
    from penward.models.errors import SignatureError as SignatureError
    from penward.models.errors import UnlikeError as UnlikeError
    from penward.models.formats import read_signature as read_signature
    from penward.models.numeric.dtw import dtw as dtw
    from penward.models.signature import Signature as Signature
    from penward.models.verdict import MOST_UPDATES as MOST_UPDATES
    from penward.models.verdict import TemplateUpdate as TemplateUpdate
    from penward.models.verdict import Verdict as Verdict
    from penward.models.verdict import worth_keeping as worth_keeping
    from penward.models.verifier.enrolment import enrol as enrol
    from penward.models.verifier.model import WriterModel as WriterModel

_HOMES = {
    "EnrolmentError": "errors",
    "MOST_UPDATES": "verdict",
    "ModelFormatError": "errors",
    "ModelsError": "errors",
    "Signature": "signature",
    "SignatureError": "errors",
    "TemplateUpdate": "verdict",
    "UnlikeError": "errors",
    "Verdict": "verdict",
    "WriterModel": "verifier.model",
    "dtw": "numeric.dtw",
    "enrol": "verifier.enrolment",
    "read_signature": "formats",
    "worth_keeping": "verdict",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
