import shutil

import duckdb
import pytest
from alembic import command

from alignbase.errors import WarehouseError
from alignbase.schema import migrate, views, warehouse
from alignbase.schema.views import read_views

BOOKKEEPING = ("alembic_version", "view_versions")
NEXT_VERSION = """
import sqlalchemy as sa
from alembic import op

revision, down_revision = "9999", "{latest}"

def upgrade():
    op.add_column("scores", sa.Column("remark", sa.String))
    op.execute("DELETE FROM ceilings WHERE {condition}")
"""


@pytest.fixture
def next_release(tmp_path, monkeypatch):
    def release(condition="false"):
        folder = shutil.copytree(warehouse.MIGRATIONS, tmp_path / "migrations")
        script = NEXT_VERSION.format(latest=warehouse.schema_versions()[-1], condition=condition)
        (folder / "versions" / "9999_next.py").write_text(script)
        monkeypatch.setattr(warehouse, "MIGRATIONS", folder)

    return release


def test_the_migrations_build_the_declared_tables(lab):
    with migrate.alembic_config(lab.warehouse.path, warehouse.MIGRATIONS) as config:
        command.check(config)


def test_every_view_works_in_a_bare_client_without_artifacts(finished, tmp_path):
    alone = shutil.copy(finished.warehouse.path, tmp_path / "mailed.duckdb")
    settings = {"autoload_known_extensions": False, "enable_external_access": False}
    with duckdb.connect(alone, read_only=True, config=settings) as connection:
        sizes = {name: len(connection.execute(f"FROM {name}").fetchall()) for name in read_views()}
    assert (sizes["best_layer"], sizes["model_comparisons"]) == (48 + 2, 270 + 1)


def test_tables_views_and_columns_carry_comments(finished):
    ours = "WHERE database_name = 'warehouse' AND coalesce(comment, '') = ''"
    assert finished.sql(f"SELECT table_name FROM duckdb_tables() {ours} ORDER BY 1") == [
        (name,) for name in BOOKKEEPING
    ]
    assert finished.sql(f"SELECT view_name FROM duckdb_views() {ours} AND NOT internal") == []
    bare = finished.sql(f"SELECT table_name, column_name FROM duckdb_columns() {ours} AND NOT internal")
    assert [each for each in bare if each[0] not in BOOKKEEPING] == []


def test_printed_columns_exist(finished):
    with finished.warehouse.read() as connection:
        for name, view in read_views().items():
            assert set(view.show) <= set(connection.view(name).columns), name


def test_a_newer_schema_is_refused_and_left_alone(lab):
    lab.change("UPDATE alembic_version SET version_num = '9999'")
    before = lab.files()
    for arguments in (["query", "best-layer"], ["init"], ["run", "study.toml"], ["gc"], ["migrate"]):
        assert "written by a newer alignbase" in lab.fails(*arguments)
    assert lab.files() == before


def test_other_files_are_not_taken_for_a_warehouse(lab):
    duckdb.connect(lab.folder / "theirs.duckdb").execute("CREATE TABLE precious AS SELECT 1").close()
    before = (lab.folder / "theirs.duckdb").read_bytes()
    assert "not an alignbase warehouse" in lab.fails("--db", "theirs.duckdb", "init")
    assert "cannot be opened as a warehouse" in lab.fails("--db", "items.txt", "init")
    assert "`alignbase init` creates one" in lab.fails("--db", "none.duckdb", "query", "best-layer")
    assert (lab.folder / "theirs.duckdb").read_bytes() == before


def test_a_migration_backs_up_first_and_keeps_the_results(lab, next_release):
    before, digest = lab.warehouse.path.read_bytes(), lab.digest()
    next_release()
    assert lab.sql("SELECT count(remark) FROM scores") == [(0,)]
    assert lab.warehouse.path.read_bytes() == before
    lab("migrate")
    (backup,) = lab.folder.glob("*.bak")
    assert backup.read_bytes() == before
    assert lab.sql("SELECT count(remark) FROM scores") == [(0,)]
    assert lab.digest() == digest


def test_a_new_or_changed_view_needs_no_migration(lab, tmp_path, monkeypatch, request):
    folder = shutil.copytree(views.VIEW_FOLDER, tmp_path / "views")
    (folder / "core" / "fresh.sql").write_text("-- A new view.\nSELECT model, rho FROM best_layer")
    step = next(folder.rglob("current_runs.sql"))
    step.write_text(step.read_text().replace("WHERE", "WHERE source = 'computed' AND"))
    next(folder.rglob("layer_pairs.sql")).unlink()
    monkeypatch.setattr(views, "VIEW_FOLDER", folder)
    read_views.cache_clear()
    request.addfinalizer(read_views.cache_clear)

    before = lab.files()
    assert [row["model"] for row in lab.rows("query", "fresh")] == ["good", "poor"]
    assert "up to date" in lab.run().stderr
    assert lab.files() == before
    lab("migrate")
    with duckdb.connect(lab.warehouse.path, read_only=True) as bare:
        assert bare.execute("SELECT model FROM fresh").fetchall() == [("good",), ("poor",)]
        assert not bare.execute("FROM duckdb_views() WHERE view_name = 'layer_pairs'").fetchall()


def test_windows_lock_message_is_waited_for(lab, monkeypatch):
    message = (
        'IO Error: Cannot open file "w.duckdb": Zugriff verweigert.\r\n\nFile is already open in \nx.exe'
    )
    execute, refusals = duckdb.DuckDBPyConnection.execute, [duckdb.IOException(message)] * 2

    def locked_at_first(self, statement):
        if refusals:
            raise refusals.pop()
        return execute(self, statement)

    monkeypatch.setattr(duckdb.DuckDBPyConnection, "execute", locked_at_first)
    assert lab.sql("SELECT count(*) FROM ceilings") == [(1,)]


def test_a_migration_that_fails_halfway_changes_nothing(lab, next_release):
    before = lab.files()
    next_release("no_such_column")
    assert "unchanged" in lab.fails("migrate")
    assert lab.files() == before


def test_a_write_that_fails_changes_nothing(lab):
    before = lab.files()
    with pytest.raises(ZeroDivisionError), lab.warehouse.write() as connection:
        connection.execute("DELETE FROM scores")
        raise ZeroDivisionError
    assert lab.files() == before


def test_a_reader_keeps_its_state_while_a_write_goes_through(lab):
    with lab.warehouse.read() as reader:
        lab.change("DELETE FROM ceilings")
        assert reader.execute("SELECT count(*) FROM ceilings").fetchall() == [(1,)]
    assert lab.sql("SELECT count(*) FROM ceilings") == [(0,)]


def test_a_notebooks_own_read_only_connection_does_not_block_a_run(lab):
    lab.add_model("third")
    with duckdb.connect(lab.warehouse.path, read_only=True):
        process = lab.start("run", "study.toml")
        assert "stored as run 4" in process.communicate()[0]


def test_another_clients_open_write_is_waited_for_and_then_named(lab, monkeypatch):
    monkeypatch.setattr(warehouse, "LOCK_WAIT_SECONDS", 0.3)
    with lab.holding_a_write_lock(), pytest.raises(WarehouseError, match="open for writing"):
        lab.sql("SELECT 1")


def test_what_another_client_wrote_before_it_died_is_kept(lab):
    with lab.holding_a_write_lock("CREATE TABLE notes AS SELECT 'mine' AS note"):
        pass
    assert (lab.folder / "warehouse.duckdb.wal").exists()
    lab.change("DELETE FROM ceilings")
    assert lab.sql("FROM notes") == [("mine",)]
    assert not (lab.folder / "warehouse.duckdb.wal").exists()


def test_two_warehouses_never_share_artifacts(tmp_path):
    names = ("a.duckdb", "a.db", "a", "a.db.duckdb")
    assert len({warehouse.Warehouse(tmp_path / name).artifacts for name in names}) == len(names)
