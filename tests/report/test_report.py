"""The report, in a browser. `visit` fails a test on any console message or network request."""

import io
import re
import shlex
import unicodedata

import pytest
from pypdf import PdfReader

from alignbase.files import hide_folders
from alignbase.hashing import hash_file
from alignbase.queries.records import records
from alignbase.queries.wording import NOT_HUMAN
from alignbase.report import tables, write_report
from tests.lab import Lab, noisy
from tests.report.browsing import NAMES_ON_TOP, NARROW, overflow, visit
from tests.report.made_up import AUDIT, ENCODERS, IMAGE, MODELS, SCRIPT, SPARSE, STUDY, TARGETS
from tests.report.reading import view

pytestmark = pytest.mark.slow

OPEN_ALL = """async () => {
    document.querySelectorAll("details").forEach((each) => (each.open = true));
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
}"""
READ_TABLE = """(panel) => {
    const names = [...panel.querySelectorAll("th")].map((cell) => cell.textContent);
    return [...panel.querySelector("tbody").rows].map((row) =>
        Object.fromEntries(names.map((name, column) => [name, row.cells[column].textContent.trim()])));
}"""
# Each picture's width, over the width at which its smallest type has 7 points.
SCALES = """(images) => images.map((image) =>
    image.getBoundingClientRect().width / 96 / image.parentElement.style.getPropertyValue("--inches"))"""


@pytest.fixture(scope="module")
def studies(warehouse, report):
    return report(warehouse, STUDY, AUDIT)


@pytest.fixture
def page(browser, studies):
    with visit(browser, studies) as page:
        yield page


def section(page, study):
    return page.locator("section").filter(has=page.locator("h2 bdi").get_by_text(study, exact=True))


def opened(page, study, title):
    panel = section(page, study).locator(f'[data-title="{title}"]')
    if panel.get_attribute("open") is None:
        panel.locator("> summary").press("Enter")
    panel.locator("th button").first.wait_for()
    return panel


def column(panel, name):
    return [row[name] for row in panel.evaluate(READ_TABLE)]


def shows(text, value):
    if isinstance(value, float):
        return float(text) == pytest.approx(value, abs=5.1e-5)
    if isinstance(value, bool):
        return text == ("yes" if value else "no")
    return text == hide_folders("" if value is None else str(value)).strip()


def assert_tables_equal_their_sql(page, warehouse):
    page.evaluate(OPEN_ALL)
    page.evaluate("document.querySelectorAll('.count button').forEach((button) => button.click())")
    found = page.locator("details.table").evaluate_all(
        f"(panels) => panels.map((panel) => [panel.querySelector('pre').textContent, ({READ_TABLE})(panel)])"
    )
    assert len(found) > 15
    for sql, shown in found:
        for cells, row in zip(shown, view(warehouse, f"({sql})"), strict=True):
            assert {name: text for name, text in cells.items() if not shows(text, row[name])} == {}, sql
            numbers = {name for name, value in row.items() if isinstance(value, float)}
            assert numbers <= set(cells), sql


def test_every_table_equals_the_sql_that_it_shows(page, warehouse):
    assert_tables_equal_their_sql(page, warehouse)


def test_best_layers_equal_the_view(page, warehouse):
    shown = opened(page, STUDY, "Best layers").evaluate(READ_TABLE)
    rows = view(warehouse, "best_layer WHERE study = ?", STUDY)
    for cells, row in zip(shown, rows, strict=True):
        for name in ("model", "input", "condition", "target", "layer", "rho", "ci_low", "ci_high", "p"):
            assert shows(cells[name], row[name])


def test_findings_restate_the_views(page, warehouse):
    findings = section(page, STUDY).locator(".findings li").all_inner_texts()
    for target in TARGETS:
        top = view(warehouse, "best_layer WHERE target = ? ORDER BY rho DESC", target)[0]
        finding, leaders, *_ = [
            text.replace("−", "-") for text in findings if text.startswith(f"On {target} ")
        ]
        assert "the best model by ρ could be" in leaders
        is_tie = target != "noise"  # The best model has the same vectors for both of its inputs.
        assert ("a tie for the highest score" in finding) == is_tie and f"ρ = {top['rho']:.3f}" in finding
        for shown in ("picture", "word") if is_tie else ():
            assert f"{top['model']} ({shown}) at layer {top['layer']} of" in finding
        assert is_tie or f"{top['model']} ({top['input']}) scores highest" in finding
        p = "≤ 0.01" if top["p"] == pytest.approx(0.01) else f"= {top['p']:.3f}"
        assert f"interval {top['ci_low']:.3f} to {top['ci_high']:.3f}, p {p})" in finding
        assert ("agree no more than by chance" in finding) == (target == "noise")
    assert "There are no results for Gone (failed)" in section(page, STUDY).locator(".caution").inner_text()
    audit = section(page, AUDIT).inner_text().replace("−", "-")
    for row in view(warehouse, "tiers WHERE source = 'computed'"):
        assert f"{row['convergence']:.3f} on {row['instances']} {row['tier']} axes" in audit
    exposed = view(warehouse, "gate WHERE tier = 'affective' AND gate = 'expose'")
    assert f"Of 6 affective axes, the gate exposes {len(exposed)}," in audit
    assert NOT_HUMAN in audit


def test_methods_tell_what_ran(page):
    methods = section(page, STUDY).locator(".methods").inner_text()
    for fact in (
        *MODELS,
        "4 targets",
        "20 items",
        "99 permutations",
        "200 bootstrap draws",
        "cosine distance",
    ):
        assert fact in methods
    assert "Gone" not in methods and "every layer" not in methods
    audit = section(page, AUDIT).locator(".methods").inner_text()
    assert "3 encoders" in audit and "48 objects in 2 categories" in audit and "50 bootstrap draws" in audit
    assert "rendered" not in audit


def test_names_are_text(page):
    page.evaluate(OPEN_ALL)
    text = page.locator("main").inner_text()
    assert [name for name in (STUDY, AUDIT, SCRIPT, IMAGE, *TARGETS, *ENCODERS) if name not in text] == []
    assert page.title() == f"alignbase report: {AUDIT}, {STUDY}"
    assert page.locator("u, s, h2 i, h2 b, img[onerror], script:not([type])").count() == 1  # its own script


def test_figures_load_and_name_the_command_that_draws_them(page, warehouse, tmp_path):
    figures = section(page, STUDY).locator("figure")
    names = figures.evaluate_all("(figures) => figures.map((figure) => figure.dataset.figure)")
    assert {"best-layer", "layers", "participants", "compare", "rdm"} <= set(names)
    sizes = page.locator("figure img").evaluate_all(
        "(images) => Promise.all(images.map((image) => ((image.loading = 'eager'), image.decode())))"
        ".then(() => images.map((image) => image.naturalWidth))"
    )
    assert page.locator("figure:not(:has(img))").count() == 0 and min(sizes) > 500
    captions = figures.locator("figcaption").evaluate_all("(all) => all.map((own) => own.firstChild.data)")
    assert len(set(captions)) == len(captions)
    _, *command = shlex.split(figures.first.locator("figcaption code").inner_text())
    assert f"of {STUDY} (computed)" in Lab(tmp_path)("--db", warehouse.path, *command).stderr


def test_every_link_leads_somewhere(page):
    links = page.locator("a").evaluate_all("(links) => links.map((link) => link.getAttribute('href'))")
    ids = page.locator("[id]").evaluate_all("(all) => all.map((each) => '#' + each.id)")
    assert len(ids) == len(set(ids)) and set(links) <= set(ids)
    panel = opened(page, STUDY, "Best layers")
    panel.locator(".sql summary").click()
    panel.get_by_role("link").click()
    assert "FROM measure_best_layer" in page.locator("#view-best_layer").inner_text()


def test_tables_sort_by_keyboard_with_empty_cells_last(page):
    panel = opened(page, STUDY, "Every layer")
    for name, sign, order in (("rho", 1, "ascending"), ("rho", -1, "descending"), ("p_gap", 1, "ascending")):
        before = sorted(column(panel, name))
        panel.get_by_role("button", name=name).press("Enter")
        cells = column(panel, name)
        assert sorted(cells) == before
        assert cells == sorted(cells, key=lambda text: sign * float(text) if text else 9)
        assert panel.locator("[aria-sort]").evaluate_all(
            "(all) => all.map((each) => [each.textContent, each.ariaSort])"
        ) == [[name, order]]
    assert "" in cells and min(map(float, column(panel, "rho"))) < 0


def test_sorting_and_filtering_cover_the_rows_that_are_not_shown(page, warehouse):
    panel, rows = opened(page, AUDIT, "Every axis and prompt"), view(warehouse, "convergence")
    assert panel.get_by_role("status").inner_text() == f"{len(rows)} rows. Only the first 100 are shown."
    panel.get_by_role("button", name="rho").click()
    lowest = sorted(row["rho"] for row in rows)[:100]
    assert list(map(float, column(panel, "rho"))) == pytest.approx(lowest, abs=5.1e-5)
    panel.get_by_label("category").select_option(label="<u>lamp")
    panel.get_by_label("prompt", exact=True).select_option(label="template")
    assert set(column(panel, "category")) == {"<u>lamp"}
    assert column(panel, "prompt") == ["template"] * (len(rows) // 6)


def test_a_filter_takes_one_columns_whole_value_and_the_sql_follows(browser, only_published, report):
    with visit(browser, report(only_published)) as page:
        panel = opened(page, "concepts", "Every layer")
        panel.get_by_label("model").select_option(label="BERT")
        panel.get_by_label("target").select_option(label="visual")
        rows = view(only_published, "rsa_scores WHERE model = 'BERT' AND target = 'visual'")
        assert len(rows) == 26 and set(column(panel, "model")) == {"BERT"}  # and not VisualBERT
        assert (
            panel.get_by_role("status").inner_text()
            == "26 of 1,110 rows have model “BERT” and target “visual”."
        )
        assert len(view(only_published, f"({panel.locator('pre').text_content()})")) == 26
        panel.get_by_label("model").select_option(label="all")
        assert "BERT" not in panel.locator("pre").text_content()


def test_the_sql_of_every_filter_gives_the_rows_that_are_shown(page, warehouse):
    """Each menu is set to its last choice in turn. The names hold quotes, SQL and markup."""
    page.evaluate(OPEN_ALL)
    found = page.locator(".tools select").evaluate_all(
        f"""(menus) => menus.map((menu) => {{
            const panel = menu.closest("details");
            const choose = (index) => ((menu.selectedIndex = index), menu.dispatchEvent(new Event("change")));
            panel.querySelector(".count button").click();
            choose(menu.length - 1);
            const result = [panel.querySelector("pre").textContent, ({READ_TABLE})(panel)];
            choose(0);
            return result;
        }})"""
    )
    assert len(found) > 30 and any(" IN (model_a, model_b)" in sql for sql, _ in found)
    with warehouse.read() as connection:
        for sql, shown in found:
            for cells, row in zip(shown, records(connection.sql(sql)), strict=True):
                assert all(shows(text, row[name]) for name, text in cells.items()), sql


def test_on_a_phone_figures_keep_their_type_and_each_cell_is_beside_its_names(browser, studies):
    with visit(browser, studies, viewport=NARROW) as page:
        page.evaluate(OPEN_ALL)
        assert overflow(page) == 0
        edges = page.locator(".pieces > *, tbody td").evaluate_all(
            "(all) => all.map((each) => each.getBoundingClientRect().right)"
        )
        assert len(edges) > 1000 and max(edges) <= NARROW["width"]
        assert min(page.locator("figure img").evaluate_all(SCALES)) >= 0.999
        panel = opened(page, STUDY, "Every layer")
        labels = (
            panel.locator("tbody tr")
            .last.locator("td")
            .evaluate_all("(cells) => cells.map((cell) => getComputedStyle(cell, '::before').content)")
        )
        assert labels == [f'"{name} "' for name in panel.locator("th").all_text_contents()]


@pytest.mark.parametrize("width", [768, 1024, 1440])
def test_a_rows_names_stay_on_top_while_its_numbers_scroll(browser, studies, width):
    with visit(browser, studies, viewport={"width": width, "height": 700}) as page:
        box = opened(page, STUDY, "Model against model").locator(".rows")
        found = box.evaluate(NAMES_ON_TOP)
        assert found["scrolled"] > 100 and found["covered"] == []
        first = box.locator("tbody td").first
        assert first.bounding_box()["x"] == pytest.approx(box.bounding_box()["x"], abs=2)


def printed_text(page):
    """The text that lies on the pages of a PDF, without its white space."""
    pieces = []
    for sheet in PdfReader(io.BytesIO(page.pdf(format="A4"))).pages:
        # A table that ran over the edge would have Chromium shrink the whole page.
        def keep(text, matrix, place, _, size, sheet=sheet):
            if text.strip():
                assert 0 <= place[4] * matrix[0] + matrix[4] < sheet.mediabox.width, text
                assert size * matrix[0] > 5, text
                pieces.append(text)

        sheet.extract_text(visitor_text=keep)
    return squeezed("".join(pieces))


def squeezed(text):
    return "".join(unicodedata.normalize("NFKC", text).split())


def test_print_holds_every_table_column_and_row_or_says_where_it_cuts(browser, only_published, report):
    with visit(browser, report(only_published)) as page:
        was_open = page.locator("details[open]").count()
        text = printed_text(page)
        assert page.locator("details[open]").count() == was_open
        page.evaluate(OPEN_ALL)
        page.evaluate("document.querySelectorAll('.count button').forEach((button) => button.click())")
        found = page.locator("details.table").evaluate_all(
            f"(panels) => panels.map((panel) => [panel.dataset.title, ({READ_TABLE})(panel)])"
        )
    assert len(found) > 25 and max(len(rows) for _, rows in found) > 500
    at = 0
    for title, rows in found:
        cut = [f"{len(rows):,} rows. Only the first 500 are shown."] * (len(rows) > 500)
        for part in (title, *cut, "".join(rows[0]), *("".join(row.values()) for row in rows[:500])):
            assert (at := text.find(squeezed(part), at)) >= 0, (title, part)


def test_print_holds_the_figures_and_the_widest_tables_and_says_what_is_filtered(page):
    panel = opened(page, STUDY, "Every layer")
    panel.get_by_label("target").select_option(label="noise")
    text = printed_text(page)
    assert "rowshavetarget“noise”." in text
    for title in ("Model against model", "Counterpart regressed out"):
        rows = opened(page, STUDY, title).evaluate(READ_TABLE)
        numbers = ("".join(x for x in list(row.values())[-6:]) for row in rows)
        assert [each for each in numbers if squeezed(each) not in text] == []
    pictures = set(page.locator("figure img").evaluate_all("(images) => images.map((image) => image.src)"))
    assert page.pdf().count(b"/Subtype /Image") >= len(pictures)
    page.emulate_media(media="print")
    assert min(page.locator("figure img").evaluate_all(SCALES)) >= 0.999


def test_the_report_is_not_written_under_the_name_of_another_format(only_published, tmp_path):
    message = Lab(tmp_path).fails("--db", only_published.path, "report", "--output", "x.pdf")
    assert "name it x.html" in message and list(tmp_path.iterdir()) == []


def test_without_javascript_it_shows_findings_and_first_rows(browser, studies):
    with visit(browser, studies, java_script_enabled=False) as page:
        assert section(page, STUDY).locator(".findings li").first.is_visible()
        assert section(page, STUDY).locator("tbody tr").first.is_visible()
        assert "The explorer needs JavaScript" in section(page, AUDIT).inner_text()


def test_with_published_rows_only(browser, only_published, report):
    with visit(browser, report(only_published)) as page:
        assert page.locator("h2 .badge").all_inner_texts() == ["published", "published"]
        assert page.locator(".explorer, .methods, figure .missing").count() == 0
        assert "0.441 on 70 geometric axes" in section(page, "shapes").locator(".findings").inner_text()
        assert_tables_equal_their_sql(page, only_published)
        panel = opened(page, "concepts", "The paper's Table 9")
        panel.get_by_role("button", name="LLaVA").click()
        scores = [float(cell.split()[0]) for cell in column(panel, "LLaVA")]
        assert scores == sorted(scores) and panel.locator("td b").count() > 0


def test_without_artifacts_only_heat_maps_and_pictures_are_missing(browser, without_artifacts, report):
    path = report(without_artifacts, STUDY, AUDIT)
    with visit(browser, path) as page:
        assert page.locator("figure:has(.missing)").get_attribute("data-figure") == "rdm"
        assert "Pictures are missing" in section(page, AUDIT).inner_text()
        assert page.locator(".explorer").get_by_role("option", selected=True).last.inner_text() == "<u>lamp 0"
    assert "secret" not in path.read_text(encoding="utf-8")


def test_what_did_not_run_is_not_claimed(browser, sparse, report):
    with visit(browser, report(sparse, SPARSE, AUDIT)) as page:
        study, audit = (section(page, name) for name in (SPARSE, AUDIT))
        prose = " ".join(study.locator(".findings, .methods").all_inner_texts())
        assert "No resampling p-values or intervals were computed" in prose and "Pearson's r" in prose
        assert not re.search("95%|p [=<]|significant|permutation|bootstrap|ceiling", prose)
        assert "No convergence could be measured: too few objects" in audit.inner_text()
        assert_tables_equal_their_sql(page, sparse)


def test_it_names_no_local_folder(studies, warehouse):
    (failure,) = view(warehouse, "study_failures")
    assert "…/weights" in failure["message"]
    text = studies.read_text(encoding="utf-8")
    assert "secret" not in text and str(warehouse.path.parents[1]) not in text and "…/weights" in text


@pytest.mark.usefixtures("without_figures")
def test_it_names_no_participant_and_keeps_the_description_as_typed(tmp_path):
    lab = Lab.create(tmp_path)
    lab.edit("[inference]", 'description = "/ba/ and /pa/, or /ðə kæt/"\n[inference]')
    (lab.folder / "brain/p2.npy").rename(lab.folder / "brain/p Qxzvwyk.npy")
    for number, responses in enumerate(noisy([0.5, 0.5], seed=7)):
        lab.save(f"brain/Qxzvwyk {number}.npy", responses)
    lab.extend('[[targets]]\nname = "V1"\nresponses = "brain/Q*.npy"\nitems = "items.txt"')
    lab.run()
    lab("report", "--study", "small")
    text = (lab.folder / "report.html").read_text(encoding="utf-8")
    assert "Qxzvwyk" not in text and "good.npy" in text and "/ba/ and /pa/, or /ðə kæt/" in text
    assert hash_file(lab.folder / "brain/p Qxzvwyk.npy") in text


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("No file '/home/ada/my data/a.npy'.", "No file '…/a.npy'."),
        ("In C:\\Users\\ada\\a.npy, or ~/b/c.npy; not ../../ada/d", "In …/a.npy, or …/c.npy; not …/d"),
        ("google/siglip at https://example.org/a/b, and 1 / 2", None),
        ("No sound for '/ba/', /pa/ or /ðə/-/ʃa/.", None),
        ("In /data/.cache/a or /my data/ada/b", "In …/a or …/b"),
    ],
)
def test_folders_are_taken_out_of_messages(text, shown):
    assert hide_folders(text) == (shown or text)


def test_a_table_that_is_cut_short_says_so(only_published, tmp_path, monkeypatch):
    monkeypatch.setitem(tables.query_table.__kwdefaults__, "limit", 40)
    write_report(only_published, tmp_path / "report.html", ["shapes"])
    text = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Only the first 40 rows are in this file" in text and "111 rows" in text


def test_captions_have_their_keys_and_no_markup(only_published, report, studies):
    page = report(only_published).read_text(encoding="utf-8")
    assert "A star marks a layer" in page and "p_paper is from the concept paper" in page
    own = studies.read_text(encoding="utf-8")
    for text in (page, own):
        assert "`" not in re.sub(r"(?s)<(script|pre)\b.*?</\1>", "", text).replace(SCRIPT, "")
    assert "<figcaption>The shape paper" in page and "<figcaption>The shape paper" not in own
    assert 'id="published-concepts"' in page


def test_the_command_writes_the_same_bytes_and_leaves_the_warehouse_alone(warehouse, report, tmp_path):
    lab, before = Lab(tmp_path), warehouse.path.read_bytes()
    assert "Wrote report.html" in lab("--db", warehouse.path, "report", "--study", AUDIT).stderr
    assert (tmp_path / "report.html").read_bytes() == report(warehouse, AUDIT).read_bytes()
    assert "There is no study 'mine'" in lab.fails("--db", warehouse.path, "report", "--study", "mine")
    assert "would damage" in lab.fails("--db", warehouse.path, "report", "--output", warehouse.path)
    assert warehouse.path.read_bytes() == before
