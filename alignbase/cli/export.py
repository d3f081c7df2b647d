"""The command that hands data to other tools."""

import json
from pathlib import Path
from typing import Any

import click

from alignbase.cli.common import FILE, Output, note, with_filters, with_warehouse, writing
from alignbase.extras import require
from alignbase.queries.catalog import Filters
from alignbase.queries.channels import channel_scores
from alignbase.queries.destinations import check_destination
from alignbase.queries.formats import SUFFIXES
from alignbase.queries.gate_export import gate_document
from alignbase.schema.warehouse import Warehouse

_KINDS = "rdms", "embeddings", "channels", "predictions", "weights", "map", "gate", "warehouse"
_EXAMPLES = {"channels": "csv", "map": "nii.gz", "warehouse": "duckdb"}


@click.command()
@click.argument("what", type=click.Choice(_KINDS))
@with_warehouse
@click.option(
    "--output",
    "-o",
    type=FILE,
    help="For arrays: .npz, .mat, or .h5 for rsatoolbox. For channels: .csv or .parquet. "
    "For weights: .npz, .mat or .h5, and for predictions also .csv or .parquet. "
    "For a map: .nii or .nii.gz, or on a mesh .func.gii or .dscalar.nii. "
    "For a warehouse: .duckdb. The gate goes to standard output without it.",
)
@with_filters
@click.option(
    "--layer", type=click.IntRange(1), help="Only this layer. Default for scores and fits: the best."
)
@click.option(
    "--participant", metavar="NAME", help="For a map, predictions or weights: only this participant's."
)
@click.option("--controls", metavar="NAMES", help="For a searchlight's map: the one given these controls.")
@click.option("--value", metavar="COLUMN", help="For a map: what it holds, such as p. Default: the score.")
def export(
    warehouse: Warehouse, what: str, output: Path | None, filters: Filters, layer: int | None, **of_map: Any
) -> None:
    """Write arrays, an encoding model's scores or fit, a brain map, a gate, or a study to publish."""
    is_of_fit = what in ("predictions", "weights")
    if what != "map" and (of_map["controls"] or of_map["value"]):
        raise click.UsageError("--controls and --value are for a map.")
    if of_map["participant"] and not (what == "map" or is_of_fit):
        raise click.UsageError("--participant is for a map, predictions or weights.")
    if output:
        check_destination(warehouse, output)
    if what == "gate":
        if layer:
            raise click.UsageError("The gate has no layers.")
        _export_gate(warehouse, filters, output)
    elif output is None:
        raise click.UsageError(f"Name a file, as in: --output {what}.{_EXAMPLES.get(what, 'npz')}")
    elif what == "warehouse":
        _export_warehouse(warehouse, filters, output, layer)
    elif what == "map":
        _export_map(warehouse, filters, output, layer, of_map)
    elif is_of_fit:
        _export_fit(warehouse, filters, output, what, layer, of_map["participant"])
    elif what == "channels":
        if (form := SUFFIXES.get(output.suffix.lower())) is None:
            raise click.UsageError(f"{output} must end in one of {', '.join(SUFFIXES)}.")
        with warehouse.read() as connection:
            Output(form, output).relation(channel_scores(warehouse, connection, filters, layer))
    else:
        from alignbase.queries import arrays, exchange

        if output.suffix.lower() != ".npz":
            require("analysis", f"Writing {output.suffix} files")
        load = arrays.load_rdms if what == "rdms" else arrays.load_embeddings
        exchange.write_arrays(load(warehouse, filters, layer), output)
        note(f"Wrote {output}")


def _export_warehouse(warehouse: Warehouse, filters: Filters, output: Path, layer: int | None) -> None:
    given = {name: values for name, values in filters.items() if values}
    if layer or list(given) != ["study"] or len(given["study"]) != 1:
        raise click.UsageError(
            "A warehouse holds one whole study. Name it with --study, and give no other filter."
        )
    require("analysis", "Exporting a warehouse")
    from alignbase.compute.runs.supplement import write_supplement

    n_maps = write_supplement(warehouse, given["study"][0], output)
    note(
        f"Wrote {output}"
        + (f", and the scores of single channels in {Warehouse(output).artifacts.name}" if n_maps else "")
    )


def _export_fit(
    warehouse: Warehouse,
    filters: Filters,
    output: Path,
    what: str,
    layer: int | None,
    participant: str | None,
) -> None:
    require("analysis", f"Exporting {what}")
    from alignbase.compute.encoding_fit import EncodingFit
    from alignbase.queries import exchange
    from alignbase.queries.fits import fit_inputs

    of_tables = SUFFIXES if what == "predictions" else {}
    suffix = exchange.check_suffix(output, [*exchange.SUFFIXES, *of_tables])
    with warehouse.read() as connection:
        fit = EncodingFit(fit_inputs(warehouse, connection, filters, layer, participant))
        note(f"Fitting layer {fit.layer}")
        if suffix in of_tables:
            rows = exchange.prediction_rows(fit.predictions)
            Output(of_tables[suffix], output).relation(connection.from_arrow(rows.to_arrow()))
            return
    exchange.write_dataset(fit.predictions if what == "predictions" else fit.weights, output)
    note(f"Wrote {output}")


def _export_map(
    warehouse: Warehouse, filters: Filters, output: Path, layer: int | None, of_map: dict[str, Any]
) -> None:
    from alignbase.queries.map_files import MAP_SUFFIXES, left_out_of, map_files
    from alignbase.queries.maps import MapChoice, brain_map

    if not output.name.lower().endswith(MAP_SUFFIXES):
        raise click.UsageError(f"{output} must end in one of {', '.join(MAP_SUFFIXES)}.")
    choice = MapChoice(layer, **of_map)
    with warehouse.read() as connection:
        found = brain_map(warehouse, connection, filters, choice)
    files = map_files(found, choice.value, output)
    for destination in files:
        check_destination(warehouse, destination)
    for destination, content in files.items():
        with writing(destination) as path:
            path.write_bytes(content)
    if left_out := left_out_of(found, output):
        note(left_out)


def _export_gate(warehouse: Warehouse, filters: Filters, output: Path | None) -> None:
    with warehouse.read() as connection:
        text = json.dumps(gate_document(connection, filters), ensure_ascii=False, allow_nan=False, indent=2)
    if output is None:
        click.echo(text)
    else:
        with writing(output) as path:
            path.write_text(text + "\n", encoding="utf-8")
