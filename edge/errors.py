"""The one error that a terminal gives its callers."""

from typing import Any


class Refusal(Exception):
    """`code` is stable, for programs. The message is for people: it says what to do, and holds no ink."""

    def __init__(self, code: str, message: str, **details: Any) -> None:
        super().__init__(message)
        self.code = code
        self.details = details

    def to_json(self) -> dict[str, Any]:
        return {"code": self.code, "message": str(self), **self.details}
