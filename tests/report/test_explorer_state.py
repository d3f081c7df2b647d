"""The explorers of several audits in one report: verdicts in words, ranks, names, the address and print."""

import re

import pytest
from playwright.sync_api import expect
from scipy.stats import rankdata

from tests.report.browsing import NARROW, overflow, visit
from tests.report.made_up_audits import (
    CHAIRS_ONLY,
    NEW,
    OLD,
    SOFT,
    STRONG,
    WEAK,
    long_name,
    warehouse_with,
    write_bare_report,
)
from tests.report.reading import view

pytestmark = pytest.mark.slow

STUDIES = ("many", "no draws", "one encoder")
READ_TILES = """(list) => [...list.children].map((tile) => {
    const [box, frame] = [tile, list].map((each) => each.getBoundingClientRect());
    const top = Math.max(frame.top, 0), bottom = Math.min(frame.bottom, innerHeight);
    return {
        name: tile.ariaLabel, rank: tile.firstChild.textContent, label: tile.lastChild.textContent,
        in_sight: box.top >= top && box.bottom <= bottom, shown: box.height > 0,
        cut: tile.scrollWidth > tile.clientWidth || tile.scrollHeight > tile.clientHeight,
    };
})"""
# The words in the order in which the eye meets them from the left, if the text stood in a line of the page.
FROM_THE_LEFT = """(source, words) => {
    const line = document.createElement("p");
    line.style.whiteSpace = "nowrap";
    line.append(...[...source.childNodes].map((node) => node.cloneNode(true)));
    document.body.append(line);
    const walker = document.createTreeWalker(line, NodeFilter.SHOW_TEXT), found = [];
    while (walker.nextNode()) {
        for (const match of walker.currentNode.data.matchAll(new RegExp(words.join("|"), "g"))) {
            const range = new Range();
            range.setStart(walker.currentNode, match.index);
            range.setEnd(walker.currentNode, match.index + match[0].length);
            found.push([range.getBoundingClientRect().left, match[0]]);
        }
    }
    line.remove();
    return found.sort((one, other) => one[0] - other[0]).map((each) => each[1]);
}"""


class Explorer:
    def __init__(self, page, study="many"):
        self.page, self.section = page, page.locator(f'section[data-study="{study}"]')
        self.part = self.section.locator
        self.category, self.sort, self.reverse, self.search = (
            self.part(f".explorer [name={name}]") for name in ("category", "sort", "reverse", "search")
        )

    def tiles(self, key="name", where="shown"):
        return [tile[key] for tile in self.part(".objects").evaluate(READ_TILES) if tile[where]]

    def card(self, axis):
        return self.part(f'[data-axis="{axis}"]')

    def pick(self, name):
        self.part(f'[role=option][aria-label="{name}"]').click()

    def state(self):
        """What the controls say, and what is drawn."""
        controls = [each.input_value() for each in (self.category, self.sort, self.search)]
        words = self.part(".order, .chosen, .axes").all_text_contents()
        return *controls, self.reverse.get_attribute("aria-pressed"), *words, self.tiles()


@pytest.fixture(scope="module")
def audits(tmp_path_factory):
    return warehouse_with(tmp_path_factory, *STUDIES)


@pytest.fixture(scope="module")
def path(audits, tmp_path_factory):
    return write_bare_report(audits, tmp_path_factory.mktemp("explorers") / "report.html", *STUDIES)


@pytest.fixture(scope="module")
def window(browser, path):
    with visit(browser, path) as page:
        yield page


@pytest.fixture
def page(window, path):
    window.emulate_media(media="screen")
    window.goto(path.as_uri())
    return window


@pytest.fixture
def many(page):
    return Explorer(page)


def test_each_card_says_what_to_do_and_names_the_controls_that_it_fails_to_beat(many, audits):
    many.category.select_option("table")
    rows = view(audits, "convergence WHERE study = 'many' AND category = 'table' AND prompt = 'bipolar'")
    controls = sorted((row for row in rows if row["tier"] == "irrelevant"), key=lambda row: -row["rho"])
    advice = {
        "expose": "Offer this pair.",
        "provisional": "Do not offer this pair yet. Sort by it and check the order with people.",
        "withhold": "Do not offer this pair.",
    }
    axes = [row for row in rows if row not in controls]
    assert {row["gate"] for row in axes} == set(advice)
    for row in axes:
        card = many.card(row["axis"])
        why, unbeaten = card.locator(".why").inner_text(), [x for x in controls if x["rho"] >= row["rho"]]
        assert card.locator(".advice").inner_text() == advice[row["gate"]]
        assert card.locator(".control").all_inner_texts() == [each["axis"] for each in unbeaten[:3]]
        assert all(f"{each['axis']} ({each['rho']:.2f})" in why for each in unbeaten[:3])
        assert (f"fails to beat {len(unbeaten)} of the 20" if unbeaten else "more than on all 20") in why
        assert (f"and {len(unbeaten) - 3} more" in why) == (len(unbeaten) > 3)
        assert ("no more than" in why) == (row["gate"] == "withhold")
        doubtful = row["gate"] == "provisional" and row["ci_low"] <= max(row["null_median"], 0)
        assert ("With other objects" in why) == doubtful


def test_rare_grounds_for_a_verdict_have_their_own_words(page):
    def words(**facts):
        control = {"positive": "loud", "negative": "quiet", "convergence": 0.9}
        axis = {"controls": 20, "unbeaten": 0, "p": 1 / 21, "null_median": 0.2, "ci_low": 0.5} | facts
        axis |= {"unbeaten_controls": [control], "convergence": None, "substitute": None}
        card = "new AxisCard(axis).node.querySelectorAll('p')"
        return " ".join(page.evaluate(f"(axis) => [...{card}].map((each) => each.textContent)", axis))

    assert words(verdict="provisional", ci_low=0.2).endswith(
        "More objects may settle it. The encoders agree on it more than on all 20 irrelevant pairs. With "
        "other objects it might do no better than a typical one. No substitute was found."
    )
    assert "might do no better than chance" in words(verdict="provisional", null_median=-0.1, ci_low=-0.05)
    assert "no more than by chance" in words(verdict="withhold", null_median=-0.1, ci_low=-0.5, p=0.3)
    assert words(verdict="expose", controls=39, unbeaten=1, p=0.05).endswith(
        "38 of the 39 irrelevant pairs, which is enough. It fails to beat 1 of the 39 irrelevant pairs: "
        "loud-quiet (0.90)."
    )
    assert words(verdict="withhold", reason="never checked").endswith("No substitute: never checked.")
    assert words(verdict=None, reason="too few pairs") == "No verdict: too few pairs."


def test_ranks_treat_ties_as_ties_and_equal_the_extremes(many, audits):
    many.category.select_option("table")
    where, tied_ends = "study = 'many' AND category = 'table' AND axis = ?", 0
    axes = [row["axis"] for row in view(audits, "gate WHERE study = 'many' AND category = 'table'")]
    for pole, sign in (("low", 1), ("high", -1)):
        for axis in axes:
            many.sort.select_option(axis)
            totals = {}
            for row in view(audits, f"object_projections WHERE {where}", axis):
                totals[row["object"]] = totals.get(row["object"], 0) + sign * round(row["percentile"] * 0.29)
            ranks = dict(zip(totals, rankdata(list(totals.values()), "min").tolist(), strict=True))
            tied = {name: list(ranks.values()).count(rank) for name, rank in ranks.items()}
            order = sorted(ranks, key=lambda name: (ranks[name], int(name.split()[1])))
            assert many.tiles() == order
            assert many.tiles("rank") == ["=" * (tied[name] > 1) + str(ranks[name]) for name in order]
            ends = view(audits, f"shapes_figure_1 WHERE {where} AND pole = ?", axis, pole)
            expected = {name: (ranks[name], tied[name]) for name in order if ranks[name] <= 3}
            assert {row["object"]: (row["place"], row["tied"]) for row in ends} == expected
            assert f"from most {ends[0]['adjective']} (rank 1)" in many.part(".order").inner_text()
            tied_ends += len(ends) > 3
        many.reverse.click()
    assert tied_ends


def test_a_sort_of_many_objects_starts_at_rank_one_and_keeps_the_chosen_one(many):
    many.pick(long_name(100))
    assert many.tiles()[0] not in many.tiles(where="in_sight")
    many.sort.select_option(CHAIRS_ONLY)
    assert many.tiles("rank", "in_sight")[0].lstrip("=") == "1"
    rank = many.tiles("rank")[many.tiles().index(long_name(100))].lstrip("=")
    assert many.part(".chosen strong").inner_text() == long_name(100)
    assert many.part(".standing").inner_text().startswith(f"Rank {rank} of 280 from most rigid")
    assert "withheld" not in many.part(".order").inner_text()
    many.sort.select_option(WEAK)
    assert "This pair is withheld" in many.part(".order").inner_text()


def test_on_a_phone_a_cards_sort_shows_the_objects_and_back_returns_to_the_card(browser, path):
    with visit(browser, path, viewport=NARROW, has_touch=True) as page:
        many = Explorer(page)
        button = many.card("wide-narrow").locator(".sort")
        button.scroll_into_view_if_needed()
        assert many.tiles(where="in_sight") == []
        assert many.part(".chosen").bounding_box()["y"] == 0
        button.tap()
        assert many.tiles("rank", "in_sight")[0].lstrip("=") == "1"
        assert overflow(page) == 0 and not any(many.tiles("cut"))
        page.go_back()
        expect(button).to_be_in_viewport()


def test_names_are_in_natural_order_and_long_ones_differ_in_what_is_shown(many):
    assert many.tiles() == [long_name(number) for number in (*range(140, 280), *range(140))]
    labels = many.tiles("label")
    assert len(set(labels)) == 280 and max(map(len, labels)) < 25 and not any(many.tiles("cut"))
    many.reverse.click()
    assert many.tiles("label") == labels[::-1]


def test_a_search_finds_names_and_keeps_their_ranks(many):
    many.sort.select_option(STRONG)
    ranks = dict(zip(many.tiles(), many.tiles("rank"), strict=True))
    many.search.fill(" variant_13  CAFE ")
    found = [name for name in ranks if re.search("Café.*variant_13", name)]
    assert len(found) == 11 and many.tiles() == found
    assert many.tiles("rank") == [ranks[name] for name in found]
    assert "11 names match" in many.part(".order").inner_text()
    many.search.press("Enter")
    many.search.fill("(sofa")
    assert many.tiles() == [] and "No name matches “(sofa”" in many.part(".order").inner_text()
    assert many.part(".chosen strong").inner_text() == found[0]


def test_right_to_left_pairs_keep_their_sides(many):
    def from_the_left(part):
        return part.evaluate(FROM_THE_LEFT, [NEW, OLD, SOFT])

    option = many.sort.locator(f'[value="{STRONG}"]')
    assert from_the_left(option) == from_the_left(many.card(STRONG).locator("h4")) == [OLD, NEW]
    assert from_the_left(many.card(WEAK).locator("h4")) == [NEW, SOFT]
    assert from_the_left(many.card(WEAK).locator(".substitute")) == [NEW, OLD, OLD, SOFT]
    finding = many.part(".findings li", has_text="For chair, offer")
    assert from_the_left(finding) == [NEW, OLD, SOFT, NEW, NEW, OLD, OLD, SOFT]
    many.reverse.click()
    assert from_the_left(option) == [NEW, OLD]


def test_the_sort_and_each_categorys_object_outlast_a_change_of_category(many):
    many.sort.select_option(CHAIRS_ONLY)
    many.pick(long_name(7))
    chairs = many.state()
    many.category.select_option("table")
    assert many.part(".order").inner_text() == f"30 objects, by name. table has no order on {CHAIRS_ONLY}."
    many.pick("table 21")
    tables = many.state()
    for category, state in (("chair", chairs), ("table", tables)):
        many.category.select_option(category)
        assert many.state() == state


def test_back_and_forward_restore_the_controls_with_what_they_show(many, page):
    states = [many.state()]
    for act in (
        lambda: many.category.select_option("table"),
        lambda: many.sort.select_option(STRONG),
        lambda: many.pick("table 3"),
        many.reverse.click,
    ):
        act()
        states.append(many.state())
    page.goto("about:blank")
    for state in reversed(states):
        page.go_back()
        assert many.state() == state
    page.go_forward()
    assert many.state() == states[1] != states[0]


def test_a_copied_address_restores_every_explorer_and_links_still_work(many, page):
    other = Explorer(page, "no draws")
    many.sort.select_option(STRONG)
    many.reverse.click()
    many.pick(long_name(250))
    many.search.fill("café & 1")
    many.search.press("Enter")
    other.category.select_option("table")
    other.sort.select_option("cosy-stark")
    states, addresses = [many.state(), other.state()], {"explorer": page.url}
    other.section.get_by_role("link", name="Methods", exact=True).click()
    assert [many.state(), other.state()] == states
    for part, address in (addresses | {"methods": page.url}).items():
        page.goto("about:blank")
        page.goto(address)
        assert [many.state(), other.state()] == states
        assert 0 <= other.part(f"h3[id$={part}]").bounding_box()["y"] < 50


def test_keys_make_one_entry_in_the_history(many, page):
    start = many.state()
    many.part(".objects").focus()
    # More changes than Chromium lets a page make to its address in ten seconds.
    many.part(".objects").evaluate(
        "(list) => { for (let n = 0; n < 210; n++) "
        "list.dispatchEvent(new KeyboardEvent('keydown', { key: 'ArrowRight' })) }"
    )
    for _ in range(3):
        many.sort.press("ArrowDown")
    many.search.press_sequentially("oak")
    page.wait_for_url(re.compile("search=oak"))
    end = many.state()
    page.reload()
    assert many.state() == end
    page.go_back()
    page.go_back()
    assert many.part(".chosen strong").inner_text() == start[-1][210]
    page.go_back()
    assert many.state() == start


@pytest.mark.parametrize("query", ["many.category=<b>gone", "many.object=chair/<b>gone"])
def test_an_address_of_something_that_is_not_there_says_so(many, page, path, query):
    page.goto(f"{path.as_uri()}?{query}")
    assert "“<b>gone”, which this explorer does not hold" in many.part(".absent").inner_text()
    many.pick(long_name(140))
    assert many.part(".absent").is_hidden()


def test_what_has_no_verdicts_says_why(many, page):
    note = ".unjudged-category"
    assert many.part(note).is_hidden()
    many.category.select_option("stool")
    assert many.part(note).inner_text().endswith("for stool: too few objects: 3, and a verdict needs 10.")
    assert len(many.tiles()) == 3 and many.part(".axis").count() == 0
    for study, reason in (("no draws", "no bootstrap draws"), ("one encoder", "too few encoders: 1")):
        other = Explorer(page, study)
        assert reason in other.part(note).inner_text()
        other.card(STRONG).locator(".sort").click()
        assert other.tiles("rank")[0].lstrip("=") == "1"
        words = other.part(".axes").inner_text()
        assert other.card(STRONG).locator(".track .mark").count() and "no verdict" in words
        assert not re.search("interval|offer|substitute|null|NaN|undefined", words, re.IGNORECASE)


def test_a_print_holds_what_is_shown_and_says_what_it_leaves_out(many, page):
    many.sort.select_option(STRONG)
    many.pick(long_name(5))
    order, note = many.tiles(), many.part(".printed")
    assert note.is_hidden()
    page.emulate_media(media="print")
    assert note.is_visible() and many.sort.is_hidden()
    assert (
        f"one object, {long_name(5)}, of one category, chair. The list is cut after 24" in note.inner_text()
    )
    assert many.tiles() == order[:24]
    assert many.part(".objects").evaluate("(list) => list.scrollHeight === list.clientHeight")
    assert many.part(".axis:visible").count() == 11 and many.part(".chosen").is_visible()
    mark = many.part(".track .mark").first
    assert mark.evaluate("(mark) => getComputedStyle(mark).printColorAdjust") == "exact"
