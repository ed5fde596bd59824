"""How the service tells its fronts what happened without knowing them."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger(__name__)


class Event[**Arguments]:
    """Calls its listeners in order. One that fails cannot undo what was committed, nor silence the rest."""

    def __init__(self) -> None:
        self._listeners: list[Callable[Arguments, object]] = []

    def listen(self, listener: Callable[Arguments, object]) -> None:
        self._listeners.append(listener)

    @contextmanager
    def listening(self, listener: Callable[Arguments, object]) -> Iterator[None]:
        self.listen(listener)
        try:
            yield
        finally:
            self._listeners.remove(listener)

    def __call__(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> None:
        for listener in tuple(self._listeners):
            try:
                listener(*args, **kwargs)
            except Exception:
                log.exception("a listener failed")
