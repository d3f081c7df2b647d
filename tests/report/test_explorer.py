"""The shape explorer, in a browser. `visit` fails a test on any console message or network request."""

import io
import re
from base64 import b64decode

import pytest
from PIL import Image

from alignbase.report import explorer
from tests.report.browsing import NARROW, overflow, visit
from tests.report.made_up import AUDIT, CATEGORIES, ENCODERS, STRONG_AXIS, WEAK_AXIS, shade_of
from tests.report.made_up_audits import write_bare_report
from tests.report.reading import view

pytestmark = pytest.mark.slow

READ_CARDS = """(cards) => Object.fromEntries(cards.map((card) => {
    const text = (selector) => card.querySelector(selector).textContent;
    const all = (selector) => [...card.querySelectorAll(selector)];
    const track = card.querySelector(".track > div").getBoundingClientRect();
    const centre = (box) => (100 * (box.left + box.width / 2 - track.left)) / track.width;
    return [card.dataset.axis, {
        poles: all("h4 bdi").map((each) => each.textContent),
        ends: all(".poles bdi").map((each) => each.textContent),
        gaps: all(".poles bdi").map((each, end) => {
            const side = end ? "right" : "left";
            return each.getBoundingClientRect()[side] - track[side];
        }),
        verdict: text(".verdict"), agreement: text(".agreement"), convergence: text(".figures"),
        encoders: all(".places bdi").map((each) => each.textContent),
        places: all(".places bdi + b").map((each) => Number(each.textContent)),
        marks: all(".track .mark").map((each) => centre(each.getBoundingClientRect())),
        looks: [".track", ".places"].map((part) => all(`${part} .mark`).map((each) => each.className)),
    }];
}))"""


@pytest.fixture
def page(browser, warehouse, report):
    with visit(browser, report(warehouse, AUDIT)) as page:
        yield page


def tiles(page):
    return page.locator("[role=option]").evaluate_all("(tiles) => tiles.map((tile) => tile.ariaLabel)")


def chosen(page):
    name = page.locator(".chosen strong").inner_text()
    tile = page.locator("[role=option][aria-selected=true]")
    assert tile.get_attribute("aria-label") == name
    assert tile.get_attribute("id") == page.get_by_role("listbox").get_attribute("aria-activedescendant")
    return name


def card(page, axis):
    return page.locator(f'[data-axis="{axis}"]')


def along(warehouse, category, axis):
    rows = view(warehouse, "object_agreement WHERE category = ? AND axis = ?", category, axis)
    rows.sort(key=lambda row: (row["percentile"], int(row["object"].split()[1])))
    return [row["object"] for row in rows]


def numbers(text):
    return [float(part) for part in re.findall(r"-?\d\.\d\d", text.replace("−", "-"))]


@pytest.mark.parametrize("category", CATEGORIES)
def test_an_objects_cards_equal_the_views(page, warehouse, category):
    page.locator(".explorer").get_by_label("Category").select_option(label=category)
    # Sorted, so that a tile's place is not its object's index.
    page.get_by_label("Sort objects by").select_option(index=2)
    gate = view(warehouse, "gate WHERE category = ?", category)
    for name in (f"{category} 7", f"{category} 20"):
        page.get_by_role("option", name=name, exact=True).click()
        assert chosen(page) == name
        cards = page.locator(".axis").evaluate_all(READ_CARDS)
        rows = view(warehouse, "shapes_figure_5 WHERE object = ?", name)
        assert list(cards) == [row["axis"] for row in gate]
        for axis, shown in zip(gate, cards.values(), strict=True):
            own = {row["encoder"]: row for row in rows if row["axis"] == axis["axis"]}
            places = [own[encoder]["percentile"] for encoder in ENCODERS]
            assert (shown["poles"], shown["encoders"]) == ([axis["negative"], axis["positive"]], [*ENCODERS])
            assert shown["ends"] == shown["poles"] and shown["gaps"] == pytest.approx([0, 0], abs=2)
            assert shown["places"] == pytest.approx(places, abs=0.5)
            assert shown["marks"] == pytest.approx(places, abs=0.6)
            assert shown["looks"][0] == shown["looks"][1] and len(set(shown["looks"][0])) == len(ENCODERS)
            assert numbers(shown["agreement"]) == pytest.approx([own["_a"]["agreement"]], abs=0.00501)
            expected = [axis["rho"], axis["ci_low"], axis["ci_high"]]
            assert numbers(shown["convergence"]) == pytest.approx(expected, abs=0.00501)
            assert shown["verdict"].split()[1] == axis["gate"]


def test_each_tile_has_its_own_objects_picture(page):
    page.locator(".explorer").get_by_label("Category").select_option(label="chair")
    page.get_by_label("Sort objects by").select_option(index=1)
    page.get_by_role("listbox").press("End")
    addresses = page.locator(".objects img, .chosen img").evaluate_all(
        "(images) => Promise.all(images.map((image) => image.decode().then(() => image.src)))"
    )
    for name, address in zip([*tiles(page), chosen(page)], addresses, strict=True):
        picture = Image.open(io.BytesIO(b64decode(address.partition(",")[2])))
        assert picture.getpixel((20, 15)) == pytest.approx(shade_of(name), abs=4)


def test_objects_sort_along_any_axis(page, warehouse):
    page.locator(".explorer").get_by_label("Category").select_option(label="chair")
    for axis in view(warehouse, "gate WHERE category = 'chair'"):
        page.get_by_label("Sort objects by").select_option(axis["axis"])
        assert tiles(page) == along(warehouse, "chair", axis["axis"])
        ends = f"24 objects, ranked from most {axis['negative']} (rank 1) to most {axis['positive']}."
        assert page.locator(".order").inner_text().startswith(ends)
    page.locator(".explorer").get_by_label("Category").select_option(label=CATEGORIES[1])
    assert tiles(page) == along(warehouse, CATEGORIES[1], axis["axis"])


def test_a_weak_axis_offers_its_substitute_with_the_matching_pole(page, warehouse):
    page.locator(".explorer").get_by_label("Category").select_option(label="chair")
    substitute = card(page, WEAK_AXIS).locator(".substitute")
    # "$cheap$" is the weak axis's negative pole and the substitute's positive one.
    assert " ".join(substitute.inner_text().split()) == (
        "Substitute: $cheap$ – plush with “plush” for “<s>dear”. A loose match: the two orders of the "
        "objects correlate at 0.38, where 1 is the same order."
    )
    (row,) = view(warehouse, "gate WHERE category = 'chair' AND axis = ?", WEAK_AXIS)
    strength = substitute.locator("meter").evaluate("(meter) => meter.value")
    assert strength == pytest.approx(-row["substitute_rho"], abs=0.005)
    substitute.get_by_role("button").click()
    assert "from most $cheap$ (rank 1) to most plush" in page.locator(".order").inner_text()
    page.get_by_role("button", name="Reverse").click()
    assert tiles(page) == along(warehouse, "chair", STRONG_AXIS)
    assert card(page, STRONG_AXIS).locator(".substitute").count() == 0


def test_it_works_by_keyboard_alone(page, warehouse):
    page.get_by_role("link", name="Explorer").press("Enter")
    for key in ("Tab", "ArrowDown", *["Tab"] * 4):
        page.keyboard.press(key)
    order = tiles(page)
    tops = page.locator("[role=option]").evaluate_all("(tiles) => tiles.map((tile) => tile.offsetTop)")
    assert order[0] == chosen(page) == "chair 0"
    moves = {"ArrowLeft": 0, "ArrowRight": 1, "ArrowDown": 1 + tops.count(tops[0]), "ArrowUp": 1}
    for key, place in (moves | {"End": -1, "PageDown": -1, "Home": 0}).items():
        page.keyboard.press(key)
        assert chosen(page) == order[place], key
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    first = view(warehouse, "gate WHERE category = 'chair'")[0]["axis"]
    assert tiles(page) == along(warehouse, "chair", first) and chosen(page) == "chair 0"
    assert page.locator(":focus").get_attribute("aria-label") == f"Sort along {first}"
    assert page.locator(":focus").get_attribute("aria-pressed") == "true"


def test_it_works_by_touch_on_a_narrow_screen(browser, warehouse, report):
    with visit(browser, report(warehouse, AUDIT), viewport=NARROW, has_touch=True) as page:
        page.get_by_role("option", name="<u>lamp 9", exact=True).tap()
        card(page, STRONG_AXIS).locator(".sort").tap()
        assert chosen(page) == "<u>lamp 9"
        assert tiles(page) == along(warehouse, CATEGORIES[1], STRONG_AXIS)
        assert overflow(page) == 0
        assert card(page, STRONG_AXIS).bounding_box()["width"] > 300


def test_names_are_text(page):
    assert page.locator(".explorer").get_by_label("Category").locator("option").all_text_contents() == sorted(
        CATEGORIES
    )
    assert card(page, WEAK_AXIS).locator("h4").inner_text() == "$cheap$ – <s>dear"
    assert page.locator(".explorer :is(u, s, img[onerror])").count() == 0


def test_of_too_many_objects_some_are_shown_at_their_places_among_all(
    browser, warehouse, tmp_path, monkeypatch
):
    monkeypatch.setattr(explorer, "MAX_OBJECTS", 10)
    write_bare_report(warehouse, tmp_path / "report.html", AUDIT)
    with visit(browser, tmp_path / "report.html") as page:
        assert page.get_by_text("Only the first 5 objects of each category, by name, are here").is_visible()
        card(page, STRONG_AXIS).locator(".sort").click()
        shown = tiles(page)
        assert len(shown) == 5
        assert shown == [name for name in along(warehouse, CATEGORIES[1], STRONG_AXIS) if name in shown]
        rows = view(warehouse, "object_agreement WHERE category = ? AND axis = ?", CATEGORIES[1], STRONG_AXIS)
        places = {row["object"]: row["percentile"] for row in rows}
        ranks = [1 + sum(other < places[name] for other in places.values()) for name in shown]
        assert [int(text.lstrip("=")) for text in page.locator(".rank").all_inner_texts()] == ranks
        assert page.locator(".order").inner_text().startswith("24 objects, ranked from most plush")
