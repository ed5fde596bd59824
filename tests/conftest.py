"""What every test shares: the real data beside the checkout, seeded properties, and no skips in CI."""

import asyncio
import os
from pathlib import Path

import msgspec
import pytest
from hypothesis import settings

from penward.edge.service import worker

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the real signatures and recordings in ../shared/data are absent")
    return SHARED_DATA


@pytest.fixture(autouse=True)
def worker_on_a_thread(request, monkeypatch):
    """A service in this process does the worker's jobs here too, as starting it costs far more than a job.

    Daemons, and tests marked `worker_process`, use the real process.
    """

    async def exchange(_worker, job):
        asked = msgspec.msgpack.decode(job, type=worker.Enrolling | worker.Rebuilding)
        return msgspec.msgpack.encode(await asyncio.to_thread(worker.work, asked))

    if not request.node.get_closest_marker("worker_process"):
        monkeypatch.setattr(worker.Worker, "_exchange", exchange)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"a skip is a failure in CI: {report.longrepr[-1]}"
    return report
