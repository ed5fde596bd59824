import pytest
from sqlalchemy import text

from penward.edge.office.database import open_database, reading, writing
from penward.edge.protocol.errors import Mistake, Refusal
from penward.edge.settings import OfficeSettings, Settings


def test_a_failed_transaction_leaves_nothing(engine):
    with writing(engine) as connection:
        connection.execute(text("CREATE TABLE numbers (n INTEGER PRIMARY KEY)"))
    with pytest.raises(Refusal, match="cannot hold"), writing(engine) as connection:
        for number in (1, 2, 2):
            connection.execute(text("INSERT INTO numbers VALUES (:n)"), {"n": number})
    with reading(engine) as connection:
        assert connection.scalar(text("SELECT count(*) FROM numbers")) == 0


@pytest.mark.parametrize("url", ["office.db", "mysql://me:secret@127.0.0.1/office"])
def test_another_kind_of_url_is_refused_without_showing_it(url, tmp_path):
    with pytest.raises(Mistake, match="not a PostgreSQL URL") as caught:
        open_database(Settings(state_dir=tmp_path, office=OfficeSettings(url)))
    assert "secret" not in str(caught.value)
