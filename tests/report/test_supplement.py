"""`export warehouse`: a study's results, without anyone's name, any path or any raw data."""

import duckdb
import polars as pl
import pytest

import alignbase
from alignbase.compute.runs.personal_names import name_pattern, participant_numbers, personal_words
from alignbase.report.findings import findings
from alignbase.report.methods import methods
from alignbase.report.run import current_runs
from alignbase.schema.tables import metadata
from alignbase.schema.warehouse import Warehouse
from tests.report.planted import EXCLUDED, PEOPLE

pytestmark = pytest.mark.slow
EXPORT = "export", "warehouse", "--output"


@pytest.fixture(scope="module")
def supplement(planted, tmp_path_factory):
    path = tmp_path_factory.mktemp("supplement") / "results.duckdb"
    planted(*EXPORT, path, "--study", "planted")
    return Warehouse(path)


def everything_in(warehouse):
    """Its bytes and, since DuckDB and Parquet compress text, all of its values."""
    files = [path for path in warehouse.path.parent.rglob("*") if path.is_file() and path.suffix != ".nii"]
    files = [warehouse.path, *(path for path in files if path.suffix == ".parquet")]
    with duckdb.connect(warehouse.path, read_only=True) as connection:
        values = [str(connection.sql(f"FROM {name}").fetchall()) for name in metadata.tables]
    values += [str(pl.read_parquet(path).select(pl.col(pl.String)).rows()) for path in files[1:]]
    return b"".join(path.read_bytes() for path in files) + " ".join(values).encode()


def test_it_holds_no_name_and_no_path(planted, supplement):
    private = [
        *PEOPLE,
        EXCLUDED,
        "people/",
        "models/",
        "items.txt",
        "study.toml",
        "participants.tsv",
    ]
    before, after = everything_in(planted.warehouse), everything_in(supplement)
    assert [word for word in private if word.encode() not in before] == []
    assert [word for word in (*private, "private folder") if word.encode() in after] == []


def test_it_holds_scores_but_no_responses_or_rdms(supplement):
    results = alignbase.open(supplement.path)
    names = {path.stem for path in supplement.artifacts.rglob("*.parquet")}
    kinds = results.sql("SELECT name, sha256 FROM artifacts").filter(pl.col("sha256").is_in(names))["name"]
    assert set(kinds) == {"map", "participant_maps", "channels"}
    with pytest.raises(alignbase.AlignbaseError, match="copied without its arrays"):
        results.rdms(target="brain")


def test_a_person_has_one_number_on_every_target(planted, supplement):
    sql = "SELECT target, participant FROM recordings ORDER BY target, position"
    numbers = alignbase.open(supplement.path).sql(sql)
    assert numbers["participant"].to_list() == list("123456") * 2
    for view, column in (("trend-points", "point"), ("contrast-participants", "participant")):
        ours, theirs = (alignbase.open(own.path).query(view) for own in (supplement, planted.warehouse))
        assert ours[column].to_list() == [
            str(PEOPLE.index(name.split("_")[0]) + 1) for name in theirs[column]
        ]


def test_queries_figures_and_the_reports_words_are_the_same(planted, supplement):
    ours, theirs = (alignbase.open(own.path) for own in (supplement, planted.warehouse))
    for view in ("measure-best-layer", "searchlight-peaks", "time-leads", "banded-ridge"):
        assert ours.query(view).drop("run_id").equals(theirs.query(view, study="planted").drop("run_id"))
    assert ours.plot("searchlight", model="Meaning").axes and ours.plot("groups").axes
    texts = []
    for warehouse in (supplement, planted.warehouse):
        with warehouse.read() as connection:
            (run,) = current_runs(warehouse, connection, ["planted"])
            texts.append(" ".join([*findings(run), methods(run)]))
    assert texts[0] == texts[1].replace("anna or bjorn", "… or …")
    assert {row["failed"] for row in planted.rows("--db", supplement.path, "validate")} == {0}
    assert "withheld" not in planted("--db", supplement.path, "lineage", "best-layer").stdout


def test_rdms_of_people_are_numbered_and_a_name_in_a_label_is_refused(lab):
    for number, name in enumerate(["ottilie", "perpetua", "quirin", "rasmus"], 1):
        (lab.folder / f"brain/p{number}.npy").rename(lab.folder / f"brain/p_{name}.npy")
    lab.edit("[inference]", 'description = "Thanks to Quirin"\n[inference]')
    lab.run()
    assert "'Quirin', which is a participant's name" in lab.fails(*EXPORT, "out/a.duckdb", "--study", "small")
    lab.edit("Thanks to Quirin", "")
    lab.run()
    (lab.folder / "out").mkdir()
    lab(*EXPORT, "out/a.duckdb", "--study", "small")
    assert b"ottilie" not in everything_in(Warehouse(lab.folder / "out/a.duckdb"))
    assert [path.name for path in (lab.folder / "out").iterdir()] == ["a.duckdb"]
    lab("--db", "out/a.duckdb", "report")
    assert "good scores highest" in (lab.folder / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("people", "excluded", "found", "spared"),
    [
        (["sub-01_annika", "sub-02_bertram"], [], "Annika", "sub"),
        (["annika_V1", "bertram_V1"], ["ferdinand_V1"], "Ferdinand", "V1"),
        (["sub-annika_hemi"], [], "Annika", "hemi"),
        (["01_patient", "02_patient", "03_control", "04_control"], [], "02_patient", "patient"),
    ],
)
def test_names_are_told_from_the_other_words_of_files(people, excluded, found, spared):
    names = name_pattern(personal_words([people], {"targets": [{"exclude_participants": excluded}]}))
    assert names.search(f"By {found}.") and not names.search(f"By {spared}.")


def test_a_first_name_that_all_share_on_one_target_still_counts():
    numbers = participant_numbers([["anna_meier_IT", "otto_kranz_IT"], ["anna_meier_V1", "anna_vogel_V1"]])
    assert list(numbers.values()) == list("1213")


def test_names_in_settings_and_in_a_models_file_do_not_get_out(lab):
    for number, name in enumerate(["ottilie", "perpetua", "quirin", "rasmus"], 1):
        (lab.folder / f"brain/p{number}.npy").rename(lab.folder / f"brain/p_{name}.npy")
    lab.write(
        "people.csv", "participant_id,surname\nottilie,Xu\nperpetua,Ybarra\nquirin,Zink\nrasmus,Wendt\n"
    )
    lab.extend(
        '[participants]\nfile = "people.csv"\n[[contrasts]]\nname = "halves"\n'
        'a = { model = "good", participants = { Participant_ID = ["ottilie", "perpetua"] } }\n'
        'b = { model = "good", participants = { surname = ["Zink", "Wendt"] } }\n'
    )
    (lab.folder / "out").mkdir()
    lab.run()
    lab(*EXPORT, "out/a.duckdb", "--study", "small")
    stored = everything_in(Warehouse(lab.folder / "out/a.duckdb"))
    assert [name for name in (b"ottilie", b"Zink", b"Wendt") if name in stored] == []
    (lab.folder / "poor.npy").rename(lab.folder / "rasmus_ratings.npy")
    lab.edit("poor.npy", "rasmus_ratings.npy")
    lab.run()
    assert "'rasmus', which is a participant's name" in lab.fails(*EXPORT, "out/b.duckdb", "--study", "small")


def test_what_cannot_be_exported_is_refused(planted, supplement):
    assert "would damage a warehouse" in planted.fails(*EXPORT, supplement.path, "--study", "planted")
    assert "no computed study 'concepts'" in planted.fails(*EXPORT, "new.duckdb", "--study", "concepts")
    assert "one whole study" in planted(*EXPORT, "new.duckdb", "--model", "Shape", status=2).stderr
    assert not list(planted.folder.glob("new*"))
