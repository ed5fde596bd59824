"""The one error that drivers raise."""


class PadError(Exception):
    """A pad or a recording cannot be read. The message gives the fault, then what to do about it."""

    def __init__(self, fault: str, fix: str) -> None:
        super().__init__(fault, fix)
        self.fault = fault
        self.fix = fix

    def __str__(self) -> str:
        return f"{self.fault}: {self.fix}"
