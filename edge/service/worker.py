"""Building models in a short-lived process, so that the daemon neither stalls nor keeps scipy in memory.

Run as a module, this is that process: one JSON job on each line in, one result on each line out.
"""

import asyncio
import os
import sys
from contextlib import suppress

import msgspec

from penward import models
from penward.edge.capture import ink
from penward.edge.protocol.errors import Denial, Fault, Refusal
from penward.edge.store.writers import Enrolment
from penward.models.errors import EnrolmentError, ModelsError

MAX_WAITING = 64
JOB_TIMEOUT_S = 600  # the first job on a slow board also compiles
LINGER_S = 2.0  # enrolments come in runs, and starting the process costs more than one of them
_MAX_LINE_BYTES = 64 * 2**20


class Job(msgspec.Struct):
    """Packed references to enrol, or else a model to rebuild."""

    references: list[bytes] = []
    model: bytes | None = None


class Learned(msgspec.Struct, tag=True):
    enrolment: Enrolment
    outliers: list[int]


class Refused(msgspec.Struct, tag=True):
    code: str
    message: str
    index: int | None


def enrolment_of(model: "models.WriterModel") -> Enrolment:
    from penward.models.replay import sketch

    kernels = {name: round(float(weight), 4) for name, weight in model.kernels.items()}
    return Enrolment(model.to_bytes(), list(map(sketch, model.references)), kernels, list(model.features))


class Learner:
    def __init__(self) -> None:
        self._turn = asyncio.Lock()
        self._waiting = 0
        self._process: asyncio.subprocess.Process | None = None
        self._dismissal: asyncio.TimerHandle | None = None
        self._leaving: set[asyncio.Task[int]] = set()
        self._closed: Refusal | None = None

    async def enrol(self, references: list[bytes]) -> Learned:
        return await self._run(Job(references=references))

    async def rebuild(self, model: bytes) -> Enrolment:
        return (await self._run(Job(model=model))).enrolment

    async def close(self, refusal: Refusal) -> None:
        """End the process. Jobs that are running or waiting get the refusal."""
        self._closed = refusal
        self._dismiss()
        async with self._turn:
            self._dismiss()
            await asyncio.gather(*self._leaving)

    async def _run(self, job: Job) -> Learned:
        if self._waiting >= MAX_WAITING:
            raise Denial("busy", f"{MAX_WAITING} enrolments are waiting", "ask again when some have ended")
        self._waiting += 1
        try:
            async with self._turn:
                line = b"" if self._closed else await self._exchange(msgspec.json.encode(job))
        finally:
            self._waiting -= 1
        if not line.endswith(b"\n"):
            advice = "see that the terminal has 250 MB of memory free, and read its log"
            raise self._closed or Fault("learner_failed", "the enrolment process died", advice)
        result: Learned | Refused = msgspec.json.decode(line, type=Learned | Refused)
        if isinstance(result, Refused):
            raise Refusal(result.code, result.message, index=result.index)
        return result

    async def _exchange(self, job: bytes) -> bytes:
        if self._dismissal:
            self._dismissal.cancel()
        pipe, line = asyncio.subprocess.PIPE, b""
        with suppress(OSError):  # a timeout is one too
            process = self._process = self._process or await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", __name__), stdin=pipe, stdout=pipe, limit=_MAX_LINE_BYTES
            )
            assert process.stdin and process.stdout
            process.stdin.write(job + b"\n")
            line = await asyncio.wait_for(process.stdout.readline(), JOB_TIMEOUT_S)
        if line.endswith(b"\n"):
            self._dismissal = asyncio.get_running_loop().call_later(LINGER_S, self._dismiss)
        else:
            self._dismiss()
        return line

    def _dismiss(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(ProcessLookupError):
                process.kill()
            leaving = asyncio.create_task(process.wait())
            self._leaving.add(leaving)
            leaving.add_done_callback(self._leaving.discard)


def _work(job: Job) -> Learned | Refused:
    try:
        if job.model is None:
            model = models.enrol([ink.unpack(packed) for packed in job.references])
        else:
            model = models.WriterModel.from_bytes(job.model).rebuilt()
    except ModelsError as error:
        return Refused(error.code, str(error), error.index if isinstance(error, EnrolmentError) else None)
    return Learned(enrolment_of(model), [int(index) for index in model.outliers])


if __name__ == "__main__":
    os.setpgrp()  # Ctrl-C is the parent's to handle
    os.nice(5)  # the pad and live requests come first
    for job_line in sys.stdin.buffer:
        sys.stdout.buffer.write(msgspec.json.encode(_work(msgspec.json.decode(job_line, type=Job))) + b"\n")
        sys.stdout.buffer.flush()
