"""The errors that callers are expected to meet. Each message says what to do next, and holds no ink."""


class ModelsError(ValueError):
    """Input that cannot be used. `code` is stable, for programs; `problem` and `advice` are for people."""

    code = "bad_input"

    def __init__(self, problem: str, advice: str | None = None) -> None:
        super().__init__(f"{problem}: {advice}" if advice else problem)
        self.problem, self.advice = problem, advice


class SignatureError(ModelsError):
    """A signature, or a file of one, that is malformed or past a limit."""

    code = "bad_signature"


class EnrolmentError(ModelsError):
    """References that make no safe model. `index` names the one at fault, where there is one."""

    code = "bad_references"

    def __init__(self, problem: str, advice: str | None = None, index: int | None = None) -> None:
        super().__init__(problem, advice)
        self.index = index


class UnlikeError(ModelsError):
    """Ink so unlike the writer's that a model refuses to learn it."""

    code = "unlike"


class ModelFormatError(ModelsError):
    """Bytes that are not a writer model, or one from a newer release."""

    code = "bad_model"


class DatasetError(ModelsError):
    """A data set that cannot be read, or that lacks what a protocol needs."""

    code = "bad_dataset"
