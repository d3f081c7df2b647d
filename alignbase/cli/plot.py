"""The command that draws."""

from pathlib import Path

import click

from alignbase import figures
from alignbase.cli.common import FILE, Output, note, with_filters, with_warehouse
from alignbase.errors import MissingExtraError
from alignbase.figures.options import FigureOptions, inches
from alignbase.queries.catalog import Filters
from alignbase.queries.destinations import check_destination
from alignbase.schema.warehouse import Warehouse


def _complete_figure(_: click.Context, __: click.Parameter, typed: str) -> list[str]:
    try:
        return [name for name in figures.declared_charts() if name.startswith(typed)]
    except MissingExtraError:
        return []


@click.command()
@click.argument("name", required=False, shell_complete=_complete_figure)
@with_warehouse
@with_filters
@click.option(
    "--layer",
    multiple=True,
    metavar="N",
    help="For `rdm` and `tags`: this layer, not the best; may be repeated.",
)
@click.option("--by", metavar="TAG", help="For `tags`: the tag along the horizontal axis.")
@click.option(
    "--x",
    type=click.Choice(["layer", "depth", "name"]),
    help="For figures by layer: its number (the default), relative depth or name.",
)
@click.option("--overlay", is_flag=True, help="For `layers`: a model's targets in one panel.")
@click.option(
    "--ceiling", is_flag=True, help="For `layers`: the participants' mean score, under its noise ceiling."
)
@click.option("--intervals", is_flag=True, help="For `layers`: intervals for more than three curves too.")
@click.option(
    "--baseline",
    multiple=True,
    metavar="MODEL",
    help="For `layers`: this model as a level line, at its best layer; may be repeated.",
)
@click.option(
    "--colour",
    "--color",
    multiple=True,
    metavar="MODEL=COLOUR",
    help="A model's colour; may be repeated. For `best-layer` and `participants` also `family`.",
)
@click.option("--title", metavar="TEXT", help="In place of the study's name. An empty one drops it.")
@click.option("--size", metavar="W[xH]", help="The width, or width and height, such as 7x3 (inches) or 85mm.")
@click.option(
    "--no-notes", is_flag=True, help="Print the notes, for a caption, and leave them out of the figure."
)
@click.option("--output", "-o", type=FILE, help="A .png, .svg or .pdf file. Default: NAME.png.")
def plot(
    warehouse: Warehouse,
    name: str | None,
    filters: Filters,
    title: str | None,
    size: str | None,
    no_notes: bool,
    output: Path | None,
    **of_chart: tuple[str, ...] | str | bool | None,
) -> None:
    """Draw a figure, such as best-layer. Without NAME, list them.

    It shows the study that was run last, unless --study names others.
    """
    if name is None:
        charts = figures.declared_charts().values()
        Output().rows(["figure", "description"], [(chart.name, chart.description) for chart in charts])
        return
    output = output or Path(f"{name}.png")
    figures.format_of(output)
    check_destination(warehouse, output)
    options = FigureOptions(title, *inches(size), caption=click.echo if no_notes else None)
    chosen = {key: each if isinstance(each, tuple) else [str(each)] for key, each in of_chart.items() if each}
    figure = figures.draw(warehouse, name, {**filters, **chosen}, options)
    figures.save(figure, output)
    note(f"Wrote {output}, of {figure.get_label()}")
