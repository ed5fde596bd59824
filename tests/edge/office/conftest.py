"""Either database, real and empty. A test that takes `database_url` or `engine` runs on both."""

import pytest

from penward.edge.office import tables, writers_tables  # noqa: F401 (importing them declares them)
from penward.edge.office.database import open_database
from penward.edge.settings import OfficeSettings, Settings
from rigs.office.postgres import PROGRAMS, Postgres


@pytest.fixture(scope="session")
def postgres():
    if PROGRAMS is None:
        pytest.skip("PostgreSQL is not installed")
    with Postgres("fsync=off") as running:
        yield running


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request):
    """For `database` under [office]. None means SQLite."""
    return request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else None


@pytest.fixture
def office_settings(database_url, tmp_path):
    return Settings(state_dir=tmp_path / "office", office=OfficeSettings(database_url))


@pytest.fixture
def engine(office_settings):
    engine = open_database(office_settings)
    yield engine
    engine.dispose()
