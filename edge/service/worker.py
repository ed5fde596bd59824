"""Building models in a short-lived process, so that the daemon neither stalls nor loads a solver.

Run as a module, this is that process. Jobs and results are MessagePack, each after its 4-byte length.
"""

import asyncio
import os
import signal
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec

from penward import models
from penward.edge.protocol.errors import Denial, Fault, Mistake, Refusal
from penward.edge.protocol.requests import FEWEST_REFERENCES, File
from penward.edge.service.sent_ink import read_sent
from penward.edge.store.record import WINDOWS
from penward.edge.store.writers import StoredModel
from penward.models.errors import ModelsError

MAX_WAITING = 64
JOB_TIMEOUT_S = 600  # the first job on a slow board also compiles
LINGER_S = 2.0  # enrolments come in runs, and starting the process costs more than one of them
_PIPE_BYTES = 2**16

Ink = File | bytes  # a file, or a signature's JSON


class Enrolling(msgspec.Struct, tag=True):
    references: list[Ink]
    forgeries: list[Ink] = []


class Rebuilding(msgspec.Struct, tag=True):
    """A model for this release's weights, with these packed forgeries beside any that it has."""

    model: bytes
    forgeries: list[bytes]


class Built(msgspec.Struct, tag=True):
    stored: StoredModel
    outliers: list[int]


class NotBuilt(msgspec.Struct, tag=True):
    error: dict[str, Any]


def stored_form(model: models.WriterModel, sketched: Mapping[bytes, bytes] = {}) -> StoredModel:
    """`sketched` holds the sketches that are already made, by their packed ink."""
    from penward.models.replay import sketch
    from penward.models.verifier.template import unpack_ink

    kernels = {name: round(float(weight), 4) for name, weight in model.kernels.items()}
    sketches = [sketched.get(ink) or sketch(unpack_ink(ink)) for ink in model.packed_references]
    return StoredModel(model.to_bytes(), sketches, kernels, list(model.features))


def as_json(signature: models.Signature) -> bytes:
    return msgspec.json.encode(signature.to_json())


class Worker:
    def __init__(self) -> None:
        self._turn = asyncio.Lock()
        self._waiting = 0
        self._process: asyncio.subprocess.Process | None = None
        self._dismissal: asyncio.TimerHandle | None = None
        self._leaving: set[asyncio.Task[int]] = set()
        self._closed: Refusal | None = None

    async def run(self, job: Enrolling | Rebuilding) -> Built:
        if self._waiting >= MAX_WAITING:
            raise Denial("busy", f"{MAX_WAITING} enrolments are waiting", "ask again when some have ended")
        self._waiting += 1
        try:
            async with self._turn:
                answer = b"" if self._closed else await self._exchange(msgspec.msgpack.encode(job))
        finally:
            self._waiting -= 1
        if not answer:
            advice = "see that the terminal has 250 MB of memory free, and read its log"
            raise self._closed or Fault("learner_failed", "the enrolment process died", advice)
        result: Built | NotBuilt = msgspec.msgpack.decode(answer, type=Built | NotBuilt)
        if isinstance(result, NotBuilt):
            raise Refusal.from_json(result.error)
        return result

    async def close(self, refusal: Refusal) -> None:
        """End the process. Jobs that are running or waiting get the refusal."""
        self._closed = refusal
        self._dismiss()
        async with self._turn:
            self._dismiss()
            await asyncio.gather(*self._leaving)

    async def _exchange(self, job: bytes) -> bytes:
        """Empty if the process failed."""
        if self._dismissal:
            self._dismissal.cancel()
        pipe, answer = asyncio.subprocess.PIPE, b""
        try:
            with suppress(OSError, EOFError):  # a timeout is an OSError too
                process = self._process = self._process or await asyncio.create_subprocess_exec(
                    *(sys.executable, "-P", "-m", __name__), stdin=pipe, stdout=pipe
                )
                assert process.stdin and process.stdout
                process.stdin.write(len(job).to_bytes(4))
                async with asyncio.timeout(JOB_TIMEOUT_S):
                    for start in range(0, len(job), _PIPE_BYTES):  # or the pipe's buffer would copy it all
                        process.stdin.write(job[start : start + _PIPE_BYTES])
                        await process.stdin.drain()
                    answer = await process.stdout.readexactly(
                        int.from_bytes(await process.stdout.readexactly(4))
                    )
        finally:
            if answer:
                self._dismissal = asyncio.get_running_loop().call_later(LINGER_S, self._dismiss)
            else:  # if the caller was cancelled, this job's result must not answer the next
                self._dismiss()
        return answer

    def _dismiss(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(ProcessLookupError):
                process.kill()
            leaving = asyncio.create_task(process.wait())
            self._leaving.add(leaving)
            leaving.add_done_callback(self._leaving.discard)


def work(job: Enrolling | Rebuilding) -> Built | NotBuilt:
    try:
        if isinstance(job, Enrolling):
            return _without_outliers(
                read_all(job.references, "signature"), read_all(job.forgeries, "forgery")
            )
        model = models.WriterModel.from_bytes(job.model)
        model = model.rebuilt() if model.stale else model
        model = model.with_forgeries([*model.forgeries, *job.forgeries][-WINDOWS["forgeries"][0] :])
    except ModelsError as error:
        return NotBuilt(Mistake.of(error).to_json())
    except Refusal as refusal:
        return NotBuilt(refusal.to_json())
    return Built(stored_form(model), [])


def _without_outliers(references: list[models.Signature], forgeries: list[models.Signature]) -> Built:
    """An outlier may be another person's signature, and a model that held it would let them in."""
    kept, outliers = list(range(len(references))), list[int]()
    while (model := models.enrol([references[at] for at in kept], forgeries=forgeries)).outliers:
        outliers += [kept[at] for at in model.outliers]
        kept = [at for at in kept if at not in outliers]
        if len(kept) < FEWEST_REFERENCES:
            problem = f"fewer than {FEWEST_REFERENCES} of the signatures are alike"
            advice = f"sign again in place of signature {outliers[0] + 1}"
            raise Mistake("bad_references", problem, advice, outliers=outliers)
    return Built(stored_form(model), outliers)


def read_all(inks: list[Ink], label: str) -> list[models.Signature]:
    sent = (ink if isinstance(ink, File) else msgspec.Raw(ink) for ink in inks)
    return [read_sent(each, f"{label} {number}") for number, each in enumerate(sent, start=1)]


if __name__ == "__main__":
    os.setpgrp()  # Ctrl-C is the parent's to handle
    os.nice(5)  # the pad and live requests come first
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # a daemon that was killed wants no answer
    while size := int.from_bytes(sys.stdin.buffer.read(4)):
        if len(sent := sys.stdin.buffer.read(size)) < size:
            break
        asked = msgspec.msgpack.decode(sent, type=Enrolling | Rebuilding)
        del sent  # it can be megabytes
        result = msgspec.msgpack.encode(work(asked))
        sys.stdout.buffer.write(len(result).to_bytes(4) + result)
        sys.stdout.buffer.flush()
