"""How encoding models and decoders were cross-validated, in the words of Methods."""

from alignbase.queries.records import Record
from alignbase.queries.wording import series
from alignbase.report.run import Run

_CHOSEN_BY = {
    "item": "by generalised cross-validation [@golub1979]",
    "group": "by leaving out whole groups",
    "stretch": "by leaving out whole stretches",
}


def penalty_choice(asked: Record, designs: list[Record]) -> str:
    return series((_CHOSEN_BY[held_out_unit(asked, design)] for design in designs), last="or")


def held_out_unit(asked: Record, design: Record) -> str:
    """Name what the folds hold out. Earlier releases gave `groups` to the folds alone."""
    if design["gap"]:
        return "stretch"
    return "group" if "groups" in asked or design["compared_pairs"] != "all" else "item"


def fold_scheme(asked: Record, rows: list[Record], designs: list[Record]) -> str:
    columns = series(
        filter(None, [asked.get("groups"), *(design["grouped_by"] for design in designs)]), last="or"
    )
    together = f", with the items of one {columns} kept together" if columns else ""
    if gaps := series(sorted({design["gap"] for design in designs if design["gap"]}), last="or"):
        together += f", without training on the {gaps} items on each side of the held-out ones"
    # Time courses record neither of these counts.
    held_out, folds = (
        series(sorted({x[key] for x in rows if key in x})) for key in ("n_held_out", "n_folds")
    )
    if "split" in asked:
        return f"tested on a fixed set of {held_out or 'held-out'} items{together}"
    if isinstance(asked["folds"], int):
        kinds = series(("contiguous" if design["gap"] else "random" for design in designs), last="or")
        return f"in {asked['folds']} {kinds} folds{together}"
    return f"in {folds + ' ' * bool(folds)}folds by {asked['folds']}{together}"


def averaged_over(run: Run, rows: list[Record]) -> str:
    return "folds, channels and participants" if run.has_group(rows) else "folds and channels"


def whose(run: Run, rows: list[Record]) -> str:
    return "each participant's" if run.has_group(rows) else "the"
