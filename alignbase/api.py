"""The warehouse from Python."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb
import numpy as np
import polars as pl

from alignbase.compute.in_memory import score
from alignbase.errors import ModelError, QueryError, listing
from alignbase.extras import require
from alignbase.labelled.arrays import Embeddings, RDMs
from alignbase.queries import arrays, catalog, channels, maps, planning
from alignbase.queries.adhoc import run_sql
from alignbase.queries.columns import Columns
from alignbase.queries.destinations import check_destination
from alignbase.queries.paper_tables import paper_table
from alignbase.queries.tag_columns import flat_rows, tags_as_json
from alignbase.report import study_methods, write_report
from alignbase.schema.warehouse import Warehouse

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from alignbase.compute.encoding_fit import EncodingFit
    from alignbase.compute.runs.runner import RunResult

Names = str | Sequence[str]
Filter = Names | Mapping[str, Any]
File = str | os.PathLike[str]

# Libraries that import tqdm warn of this in a notebook without ipywidgets, though they show no bar.
warnings.filterwarnings("ignore", "IProgress not found")


class Results:
    """A warehouse. Each call opens the file afresh and closes it, so it sees new runs and never blocks one.

    Filters are those of `alignbase query`, such as `study`, `model` and `target`: a name or a list of names.
    `tag` also takes a dictionary, such as `{"seed": [1, 2], "data": "faces"}`.
    """

    score = staticmethod(score)

    def __init__(self, path: File) -> None:
        self._warehouse = Warehouse(path)

    def __repr__(self) -> str:
        return f"alignbase.open({str(self.path)!r})"

    @property
    def path(self) -> Path:
        return self._warehouse.path

    def run(
        self,
        study: File,
        *,
        models: Mapping[str, Any] | None = None,
        only: Names = (),
        data: File | None = None,
        offline: bool = False,
        device: str = "auto",
        scheduler: str | None = None,
        trust_model_code: bool = False,
        revisions_of: int | None = None,
        replace: bool = False,
        dry_run: bool = False,
        ignore_estimate: bool = False,
        quiet: bool = False,
    ) -> "RunResult | pl.DataFrame":
        """Run a study file or a built-in study, creating the warehouse if there is none.

        `models` adds to the study's: each is labelled arrays, or a dict of settings that may hold objects.
        If a model fails, the others' results are stored and then ModelError is raised. A dry run
        returns what would be downloaded and computed, with estimates of time, memory and disk.
        """
        require("analysis", "Running a study")
        from alignbase.compute.runs.dry_run import plan_study
        from alignbase.compute.runs.options import RunOptions
        from alignbase.compute.runs.pipeline import load_study
        from alignbase.compute.runs.runner import describe_model_failures, run_study

        options = RunOptions(
            only=_names(only),
            data=Path(data) if data else None,
            offline=offline,
            device=device,
            scheduler=scheduler,
            trust_model_code=trust_model_code,
            revisions_of=revisions_of,
            replace=replace,
            ignore_estimate=ignore_estimate,
            quiet=quiet,
        )
        if dry_run:
            steps = plan_study(self._warehouse, load_study(Path(study), models), options)
            return pl.DataFrame(steps, ["action", "what", "size"], orient="row")
        result = run_study(self._warehouse, load_study(Path(study), models), options)
        if result.failures:
            raise ModelError(f"{describe_model_failures(result.failures)}\nThe other results are stored.")
        return result

    def merge(
        self,
        other: File,
        *,
        study: Names = (),
        rename: Mapping[str, str] | None = None,
        without_artifacts: bool = False,
    ) -> dict[str, int]:
        """Bring in another warehouse's studies, as `alignbase merge` does. Returns each one's new runs."""
        require("analysis", "Merging")
        from alignbase.schema.merging import merge

        return merge(self._warehouse, Warehouse(other), _names(study), rename, not without_artifacts).runs

    def query(
        self, name: str, *, correction: str | None = None, by: Names = (), **filters: Filter
    ) -> pl.DataFrame:
        """Every column of a named query, such as "best-layer", and one for each tag.

        With `by`, the mean score for each value of those tags.
        """
        chosen = _filters(filters)
        with self._warehouse.read() as connection:
            built = catalog.build_query(connection, name, chosen, correction)
            rows = flat_rows(connection, built, _names(by)).relation.pl()
            if rows.is_empty():
                catalog.check_filters(connection, built.view, chosen)
        return rows

    def table(
        self,
        name: str,
        *,
        columns: Columns = (),
        format: str = "latex",
        decimals: int | None = None,
        correction: str | None = None,
        by: Names = (),
        **filters: Filter,
    ) -> str:
        """A named query as a table for a paper, in "latex" or "markdown".

        `columns` is a list of names, or maps each to its head, where "" stands for the usual one.
        """
        chosen = _filters(filters)
        with self._warehouse.read() as connection:
            built = catalog.build_query(connection, name, chosen, correction)
            table = paper_table(connection, built, format, columns, _names(by), decimals)
            if not table.n_rows:
                catalog.check_filters(connection, built.view, chosen)
        if table.warning:
            warnings.warn(table.warning, stacklevel=2)
        return table.text

    def sql(
        self, statement: str, parameters: Sequence[Any] | Mapping[str, Any] | None = None
    ) -> pl.DataFrame:
        """The rows of read-only SQL. `parameters` fill its `?` or `$name` marks."""
        with self._warehouse.read() as connection:
            try:
                return tags_as_json(
                    run_sql(connection, self._warehouse.artifacts, statement, parameters)
                ).pl()
            except duckdb.Error as error:
                raise QueryError(str(error)) from error

    def plan(
        self, difference: float, *, power: float = 0.8, alpha: float = 0.05, **filters: Filter
    ) -> pl.DataFrame:
        """Estimate the items and participants that would resolve a difference, for each comparison.

        Parameters
        ----------
        difference : float
            The smallest true difference in scores that matters.
        power, alpha : float
            The chance of finding it, and the level of the two-sided test.

        Returns
        -------
        polars.DataFrame
            The columns of `alignbase plan`.
        """
        with self._warehouse.read() as connection:
            return planning.plan(connection, _filters(filters), difference, power, alpha)

    def embeddings(self, *, layer: int | None = None, **filters: Filter) -> Embeddings:
        """One model's vectors on one input: an items × features matrix for each layer, or for `layer`."""
        return arrays.load_embeddings(self._warehouse, _filters(filters), layer)

    def rdms(self, *, layer: int | None = None, **filters: Filter) -> RDMs:
        """One model's RDM for each layer, or one target's for each participant."""
        return arrays.load_rdms(self._warehouse, _filters(filters), layer)

    def channel_scores(self, *, layer: int | None = None, **filters: Filter) -> pl.DataFrame:
        """Return the encoding scores of each participant's channels, in `layer` or each model's best."""
        with self._warehouse.read() as connection:
            return channels.channel_scores(self._warehouse, connection, _filters(filters), layer).pl()

    def fit(
        self, *, layer: int | None = None, participant: str | None = None, **filters: Filter
    ) -> "EncodingFit":
        """Return one encoding model, in `layer` or its best: its predictions and weights, and `predict`.

        It is fitted again from the stored arrays and folds, for one `participant` or for all.
        """
        require("analysis", "An encoding model")
        from alignbase.compute.encoding_fit import EncodingFit
        from alignbase.queries.fits import fit_inputs

        with self._warehouse.read() as connection:
            return EncodingFit(fit_inputs(self._warehouse, connection, _filters(filters), layer, participant))

    def brain_map(
        self,
        *,
        layer: int | None = None,
        participant: str | None = None,
        controls: str | None = None,
        value: str | None = None,
        subcortex: bool = False,
        **filters: Filter,
    ) -> Any:
        """Return a searchlight's or an encoding model's scores, as `export map` writes them.

        A volume's are a nibabel image, and a mesh's are nilearn's `SurfaceImage`. With `subcortex`, a CIFTI
        map gives its voxels, as a nibabel image.
        """
        choice = maps.MapChoice(layer, participant, controls, value)
        with self._warehouse.read() as connection:
            found = maps.brain_map(self._warehouse, connection, _filters(filters), choice)
        if not (part := found.subcortex() if subcortex else found):
            raise QueryError("This map is not from CIFTI files with subcortical voxels.")
        return part.image(value)

    def plot(
        self,
        name: str,
        *,
        title: str | None = None,
        size: str | float | Sequence[float | str] | None = None,
        ax: Any = None,
        notes: bool = True,
        x: str | None = None,
        overlay: bool = False,
        ceiling: bool = False,
        intervals: bool = False,
        baseline: Names = (),
        colour: Mapping[str, Any] | str | None = None,
        by: str | None = None,
        layer: int | Sequence[int] = (),
        **filters: Filter,
    ) -> "Figure":
        """Draw one of the figures of `alignbase plot`, to show or to adjust.

        Parameters
        ----------
        title : str, optional
            In place of the study's name. An empty one drops it.
        size : float, pair or str, optional
            The width, or the width and height: in inches, or as text such as "85mm" or "18x6cm".
        ax : matplotlib.axes.Axes or several, optional
            Draw into these, one for each panel, and return their figure. The notes are printed.
        notes : bool
            If false, the notes are printed, for a caption, and left out of the figure.
        x, overlay, ceiling, intervals, baseline, by, layer
            As the command's options.
        colour : dict or "family", optional
            Colours by the model's name.
        """
        require("plot", "A figure")
        from alignbase import figures
        from alignbase.figures.looks import pins_of
        from alignbase.figures.options import FigureOptions, inches
        from alignbase.figures.users_axes import listed_axes

        of_chart = {
            "x": [x] if x else [],
            "overlay": ["yes"] if overlay else [],
            "ceiling": ["yes"] if ceiling else [],
            "intervals": ["yes"] if intervals else [],
            "baseline": _names(baseline),
            "colour": pins_of(colour) if isinstance(colour, Mapping) else _names(colour or ()),
            "by": [by] if by else [],
            "layer": list(map(str, _several(layer))),
        }
        axes = None if ax is None else listed_axes(ax)
        options = FigureOptions(title, *inches(size), None if notes and ax is None else print, axes)
        return figures.draw(self._warehouse, name, {**_filters(filters), **of_chart}, options)

    def methods(self, study: str | None = None, *, format: str = "text") -> str:
        """A study's methods paragraph and references, as "text", "markdown", "latex" or "bibtex"."""
        written = study_methods(self._warehouse, study, format)
        for caution in written.cautions:
            warnings.warn(caution, stacklevel=2)
        return written.text

    def report(self, path: File, *, study: Names = ()) -> None:
        """Write the HTML report, on the named studies or on all."""
        check_destination(self._warehouse, Path(path))
        write_report(self._warehouse, Path(path), _names(study))


def open(path: File | None = None) -> Results:
    """The warehouse at `path`: by default ALIGNBASE_DB, or else warehouse.duckdb. Nothing is created yet."""
    return Results(path or os.environ.get("ALIGNBASE_DB") or "warehouse.duckdb")


def public_data(path: str) -> Path:
    """Return where a file of the public data is, as a study's `data:PATH` finds it. It may be downloaded."""
    require("analysis", "Public data")
    from alignbase.ingest.downloads.public_data import DataSource

    folder = os.environ.get("ALIGNBASE_DATA")
    return DataSource(Path(folder).expanduser() if folder else None).fetch(path)[0]


def _names(given: Names) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def _several(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _filter_values(name: str, given: Filter) -> list[str]:
    """List a filter's values as the command line takes them."""
    if name != "tag" or not isinstance(given, Mapping):
        return [given] if isinstance(given, str) else list(given)
    texts = []
    for tag, wanted in given.items():
        if not (values := _several(wanted)):
            raise QueryError(f"The tag {tag!r} has an empty list of values. Leave it out to get all.")
        for value in values:
            is_flag = isinstance(value, bool | np.bool_)
            texts.append(f"{tag}={'' if value is None else str(value).lower() if is_flag else value}")
    return texts


def _filters(given: Mapping[str, Filter]) -> catalog.Filters:
    if unknown := [name for name in given if name not in catalog.FILTERS]:
        raise QueryError(
            f"There is no filter {listing(unknown)}. The filters are {', '.join(catalog.FILTERS)}."
        )
    filters = {name: _filter_values(name, values) for name, values in given.items()}
    if empty := [name for name, values in filters.items() if not values]:
        raise QueryError(f"The filter {listing(empty)} is an empty list. Leave it out to get all.")
    return filters
