import re
import struct
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from coordinator import schema
from coordinator.archive import Archive
from coordinator.database import Database, StoreError
from coordinator.home import Home, create_coordinator
from coordinator.roster import Enrolled, Roster
from tgdp.errors import InputError

ADDRESS = ["127.0.0.1:7400"]


def differences(database):
    with database.transaction() as db:
        return compare_metadata(MigrationContext.configure(db), schema.metadata)


def test_the_migrations_end_at_the_schema(database):
    scripts = ScriptDirectory(str(Path(schema.__file__).with_name("migrations")))
    assert scripts.get_heads() == [schema.REVISION]
    assert differences(database) == []
    with database.transaction() as db:
        db.exec_driver_sql("ALTER TABLE rounds DROP COLUMN words")
    assert len(differences(database)) == 1


def test_a_store_of_the_first_format_opens(url, tmp_path):
    script = Path(__file__).with_name("format_0001.sql").read_text()
    with closing(Database(url)) as database:
        if database.is_shared:
            script = script.replace("BLOB", "BYTEA").replace("DOUBLE", "DOUBLE PRECISION")
            script = re.sub(r"\bx'(\w*)'", r"decode('\1', 'hex')", script)
        with database.transaction() as db:
            for statement in script.split(";"):
                db.exec_driver_sql(statement)
        database.upgrade()
        assert differences(database) == []
        roster = Roster(database)
        assert (roster.owner(), roster.revoked()) == ("hub", {"old"})
        assert roster.members() == [Enrolled("new", "ada", "node", b"\2")]
        record = Archive(database, tmp_path / "vectors").find("r", with_evidence=True)
        assert (record.outcome.spec.round, record.words) == ("r", [b"\7"])
        assert record.estimate == struct.pack("<d", 1)


def test_a_store_of_a_later_format_is_refused_and_left_alone(database):
    with database.transaction() as db:
        db.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StoreError, match="from a later tgdp"):
        database.upgrade()
    with database.transaction() as db:
        assert db.scalar(sa.text("SELECT * FROM alembic_version")) == "9999"


def test_an_upgrade_that_fails_changes_nothing(url):
    with closing(Database(url)) as database:
        with database.transaction() as db:
            db.exec_driver_sql("CREATE TABLE agreements (other INTEGER)")
        with pytest.raises(StoreError, match="agreements"):
            database.upgrade()
        with database.transaction() as db:
            assert sa.inspect(db).get_table_names() == ["agreements"]


def test_one_that_has_lost_the_lock_never_writes_again(postgres):
    with closing(Database(postgres)) as first, closing(Database(postgres)) as second:
        first.upgrade()
        assert first.try_lock()
        assert not second.try_lock()
        with first.transaction() as db:
            session = db.scalar(sa.select(sa.func.pg_backend_pid()))
        with second.transaction() as db:
            db.execute(sa.text(f"SELECT pg_terminate_backend({session}, 10000)"))
        assert second.try_lock()
        for _ in range(3):
            with pytest.raises(StoreError):
                Roster(first).set_owner("first")
        assert Roster(second).owner() is None


def test_a_database_belongs_to_one_coordinator(postgres, tmp_path):
    create_coordinator(tmp_path / "first", ADDRESS, database=postgres)
    with pytest.raises(InputError, match="For a standby, copy"):
        create_coordinator(tmp_path / "second", ADDRESS, database=postgres)
    create_coordinator(tmp_path / "second", ADDRESS)
    with (tmp_path / "second/coordinator.toml").open("a") as settings:
        settings.write(f'database = "{postgres}"\n')
    with pytest.raises(InputError, match="not this coordinator's"):
        Home(tmp_path / "second").connect()


def test_a_wrong_password_is_named_and_not_shown(postgres, tmp_path):
    wrong = sa.make_url(postgres).set(username="nobody", password="hunter2")
    with pytest.raises(StoreError, match="nobody") as failure:
        create_coordinator(tmp_path, ADDRESS, database=wrong.render_as_string(hide_password=False))
    assert "hunter2" not in str(failure.value)
    create_coordinator(tmp_path, ADDRESS, database=postgres)


@pytest.mark.parametrize("wrong", ["mysql://db/x", "sqlite://", "postgres", "postgresql://h:x/y"])
def test_other_urls_are_refused(wrong, tmp_path):
    with pytest.raises(InputError, match="postgresql://USER@HOST/NAME"):
        create_coordinator(tmp_path, ADDRESS, database=wrong)


def test_a_missing_store_is_not_replaced_by_an_empty_one(tmp_path):
    home = create_coordinator(tmp_path, ADDRESS)
    (tmp_path / "store.sqlite").unlink()
    with pytest.raises(StoreError, match="is missing"):
        home.connect()
