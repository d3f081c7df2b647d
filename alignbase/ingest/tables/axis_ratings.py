"""People's scores, or their choices between two objects, on the axes of a shape audit."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl

from alignbase.errors import ColumnsError, InputError, listing
from alignbase.ingest.meshes.collection import category_name
from alignbase.ingest.missing_codes import Missing, MissingCodes
from alignbase.ingest.tables.long_tables import LongTable, open_long_table, words
from alignbase.ingest.tables.vocabulary import Axis, Vocabulary
from alignbase.labelled.items import item_key

_HEADINGS = {
    "category": "category",
    "axis": "axis",
    "object": "object|chosen|winner",
    "rating": "rating|score",
    "other": "other|loser",
}


def read_ratings(
    path: Path,
    vocabulary: Vocabulary,
    objects: Mapping[str, Sequence[str]],
    categories: Sequence[str] = (),
    missing: Missing = None,
) -> tuple[pl.DataFrame, list[str]]:
    """Return the judgements of the audit's `objects`, and the rated objects that are not among them.

    Rows have a `category`, `axis`, `object` and `participant`, and a `rating` or the `other` object that it
    was chosen over. Both point to the axis's positive pole. `categories` are the collection's others.
    """
    table = open_long_table(path, (), _header_at)
    places = _places(table)
    sides = [name for name in ("object", "other") if name in places]
    codes = MissingCodes(missing)
    answer = "rating" if "rating" in places else "object"
    rows, _ = table.read(places, ["axis", *sides], answer, codes, is_choice="other" in places)
    if "rating" in places:
        rows = rows.with_columns(rating=table.numbers(rows, "rating"))
        codes.tally(str(path), rows["rating"].to_numpy())
        codes.check()
    if "participant" not in places:
        rows = rows.with_columns(participant=pl.lit(""))
    if "category" not in places:
        rows = _split_categories(path, rows, sides, list(objects))
    rows = rows.with_columns(pl.col("category").replace({x: category_name(x) for x in set(rows["category"])}))
    if unknown := sorted(set(rows["category"]) - {*objects, *categories}):
        raise InputError(
            f"{path} has the category {listing(unknown)}, but there are only {listing(objects)}."
        )
    rows = _oriented(path, rows.filter(pl.col("category").is_in(list(objects))), vocabulary)
    known = {(category, item_key(name)): name for category, names in objects.items() for name in names}
    left_out: set[str] = set()
    for side in sides:
        labels = rows["category", side].rows()
        found = {(category, x): known.get((category, item_key(x))) for category, x in set(labels)}
        left_out |= {"/".join(label) for label, name in found.items() if name is None}
        rows = rows.with_columns(pl.Series(side, [found[each] for each in labels], pl.String))
    for line in rows.filter(pl.col("object") == pl.col("other"))["line"][:1] if "other" in places else ():
        raise InputError(f"{path}, line {line}: an object is compared with itself.")
    if (rows := rows.drop_nulls(sides)).is_empty():
        example = next((f"{category}/{names[0]}" for category, names in objects.items() if names), "")
        raise InputError(
            f"{path} rates none of the audit's objects, such as {example!r}. "
            f"It has {listing(sorted(left_out))}."
        )
    names = ["category", "axis", "object", "participant", "other" if "other" in places else "rating"]
    return rows.select(names).sort(names), sorted(left_out)


def _header_at(rows: list[list[str]]) -> tuple[int, bool]:
    return next((at for at, row in enumerate(rows) if "axis" in map(words, row)), 0), True


def _places(table: LongTable) -> dict[str, int]:
    found = {role: table.find(pattern) for role, pattern in _HEADINGS.items()}
    places = {role: each[0] for role, each in found.items() if len(each) == 1}
    is_choice = bool(table.find("chosen|winner"))
    if {*places} - {"category"} != {"axis", "object", "other" if is_choice else "rating"}:
        raise ColumnsError(
            f"{table.path} needs the columns axis, object and rating, or else axis, chosen and other. It may "
            f"add category and participant. {table.described}"
        )
    return places | table.named({}, ())


def _split_categories(
    path: Path, rows: pl.DataFrame, sides: Sequence[str], categories: Sequence[str]
) -> pl.DataFrame:
    """Without a column for them, objects read category/object, unless the audit has one category."""
    if len(categories) == 1 and not rows["object"].str.contains("/").any():
        return rows.with_columns(category=pl.lit(categories[0]))
    prefixes = [pl.col(side).str.extract("^([^/]+)/.") for side in sides]
    for line in rows.filter((prefixes[0] != prefixes[-1]).fill_null(True))["line"][:1]:
        raise InputError(
            f"{path}, line {line}: add a column `category`, or write objects as category/object, with one "
            "category in a row."
        )
    return rows.with_columns(pl.col(sides).str.replace("^[^/]+/", ""), category=prefixes[0])


def _oriented(path: Path, rows: pl.DataFrame, vocabulary: Vocabulary) -> pl.DataFrame:
    """Name axes as the audit does. Where the file has the poles the other way round, turn its judgements."""
    distinct = rows.unique(["category", "axis"], keep="first", maintain_order=True)
    found = [
        (category, written, *_axis(f"{path}, line {line}", written, category, vocabulary[category]))
        for category, written, line in distinct["category", "axis", "line"].iter_rows()
    ]
    schema = {"category": pl.String, "axis": pl.String, "name": pl.String, "is_reversed": pl.Boolean}
    axes = pl.DataFrame(found, schema, orient="row")
    rows = rows.join(axes, on=["category", "axis"], maintain_order="left").with_columns(axis="name")
    turned = pl.when("is_reversed")
    if "other" in rows.columns:
        return rows.with_columns(
            object=turned.then("other").otherwise("object"), other=turned.then("object").otherwise("other")
        )
    for name in axes.filter(pl.col("is_reversed").n_unique().over("category", "name") > 1)["name"]:
        raise InputError(f"{path} rates {name!r} in both directions, whose scales need not match. Keep one.")
    return rows.with_columns(rating=turned.then(-pl.col("rating")).otherwise("rating"))


def _axis(where: str, written: str, category: str, axes: Sequence[Axis]) -> tuple[str, bool]:
    """Find an axis by its two adjectives, or by one. The first is the pole that high ratings stand for."""
    usable = [axis for axis in axes if axis.tier != "irrelevant"]
    matches = [
        (axis.name, is_reversed)
        for axis in usable
        for is_reversed, (high, low) in enumerate(
            [(axis.positive, axis.negative), (axis.negative, axis.positive)]
        )
        if words(written) in (words(f"{high} {low}"), words(high))
    ]
    if len(matches) != 1:
        raise InputError(
            f"{where}: {written!r} must name one of the affective and geometric axes of {category!r}: "
            f"{listing((axis.name for axis in usable), 40)}."
        )
    return matches[0][0], bool(matches[0][1])
