"""The errors that a terminal gives its callers, typed by who must act."""

from collections.abc import Mapping
from typing import Any, ClassVar

from penward.models.errors import EnrolmentError, ModelsError


class Refusal(Exception):
    """Any request that gets no answer. Raise one of the three kinds below.

    `code` is stable, for programs. `problem` and `advice` are for people, and hold no ink.
    """

    kind: ClassVar[str] = "fault"

    def __init__(self, code: str, problem: str, advice: str | None = None, **details: Any) -> None:
        super().__init__(f"{problem}: {advice}" if advice else problem)
        self.code = code
        self.problem = problem
        self.advice = advice
        self.details = details

    def about(self, subject: object) -> Refusal:
        """The same error, naming the file or signature that it concerns."""
        return type(self)(self.code, f"{subject}: {self.problem}", self.advice, **self.details)

    def to_json(self) -> dict[str, Any]:
        error = {"code": self.code, "message": str(self), "kind": self.kind, "advice": self.advice}
        return error | self.details

    @staticmethod
    def from_json(error: Mapping[str, Any]) -> Refusal:
        details = dict(error)
        code, message, advice = details.pop("code"), details.pop("message"), details.pop("advice", None)
        kind = _KINDS.get(details.pop("kind", None), Refusal)  # a terminal on 0.1.0 names no kind
        return kind(code, message.removesuffix(f": {advice}"), advice, **details)


class Mistake(Refusal):
    """The caller's mistake: the same request will never do."""

    kind = "mistake"

    @classmethod
    def of(cls, error: ModelsError) -> Mistake:
        details = {"index": error.index} if isinstance(error, EnrolmentError) else {}
        return cls(error.code, error.problem, error.advice, **details)


class Denial(Refusal):
    """A sound request that the rules or the present state do not allow."""

    kind = "denial"


class Fault(Refusal):
    """The terminal, its pad or its broker needs attention."""


_KINDS = {kind.kind: kind for kind in (Mistake, Denial, Fault)}
