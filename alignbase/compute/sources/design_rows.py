"""Saying which design each target got, and why: in the table `designs`, and as the run goes."""

from collections.abc import Iterable, Iterator

from alignbase.compute.sources.context import RunContext
from alignbase.compute.sources.designs import ChosenDesign
from alignbase.compute.sources.source import Source
from alignbase.errors import listing
from alignbase.ingest.study.spec import StudySpec
from alignbase.labelled.folds import Folds
from alignbase.labelled.items import MIN_ITEMS
from alignbase.labelled.raters import SHARE_FEW_PAIRS

_PLURALS = {"item": "items", "group": "groups", "stretch": "stretches"}


def record_design(context: RunContext, source: Source, chosen: ChosenDesign) -> str:
    """Add a target's row, and return its design in words."""
    row = _row(chosen, is_triplets=source.offers("triplets"))
    if source.is_only_classified:
        row["summary"] = f"{row['n_items']} items, too few for RSA, which needs {MIN_ITEMS}."
        row |= {"unit": "run", "n_units": row["n_folds"]}
    row["summary"] = " ".join([str(row["summary"]), *_fold_sentences(context.spec, chosen.design.folds)])
    if chosen.design.raters and len(source.stored.names) > 1:
        row["summary"] = f"{row['summary']} {SHARE_FEW_PAIRS}"
    context.rows.add("designs", **source.labels, job_key=source.stored.parts[0].made_by, **row)
    return str(row["summary"])


def say_designs(context: RunContext, summaries: Iterable[tuple[str, str]]) -> None:
    """Tell each different design once, given each target's name and summary."""
    targets: dict[str, list[str]] = {}
    for name, summary in summaries:
        targets.setdefault(summary, []).append(name)
    for summary, names in targets.items():
        context.say(f"  The design of {listing(dict.fromkeys(names))}: {summary}")


def _row(chosen: ChosenDesign, is_triplets: bool) -> dict[str, object]:
    design = chosen.design
    dependence = design.dependence
    evidence = chosen.evidence
    folds = design.folds
    return {
        "unit": _unit(chosen),
        "n_units": design.independent.size,
        "n_items": design.items.size,
        "grouped_by": chosen.grouped_by,
        "n_copies": _n_copies(chosen),
        "compared_pairs": _compared_pairs(chosen),
        "permuted": _permuted(chosen),
        "held_constant": " and ".join(dependence.held.names) or None,
        "cross_validated": evidence.is_cross_validated,
        "n_folds": len(folds) if folds else None,
        "n_held_out_units": len(folds.tested_groups) if folds else None,
        "gap": folds.gap if folds else None,
        "intercepts": max(folds.confounds.run_sets, default=0) + 1 if folds else None,
        "reason": _reason(chosen) or None,
        "summary": " ".join(_sentences(chosen, is_triplets)),
    }


def _unit(chosen: ChosenDesign) -> str:
    dependence = chosen.design.dependence
    return "stretch" if dependence.order else "group" if dependence.groups else "item"


def _n_copies(chosen: ChosenDesign) -> int:
    return len({position for pair in chosen.evidence.copies for position in pair})


def _compared_pairs(chosen: ChosenDesign) -> str:
    dependence = chosen.design.dependence
    if not dependence.groups:
        return "all"
    return "within groups" if dependence.compares_within else "between groups"


def _permuted(chosen: ChosenDesign) -> str:
    dependence = chosen.design.dependence
    if dependence.compares_within:
        return "items within their groups"
    moved = "whole groups" if dependence.groups else "items"
    if dependence.order:
        moved = f"circular shifts of {moved}"
    if not dependence.strata:
        return moved
    return f"{moved} among those with {' and '.join(chosen.choice.stratified_by)}"


def _reason(chosen: ChosenDesign) -> str:
    """Name what the trials show that would bias plain distances."""
    evidence = chosen.evidence
    if not evidence.experiment:
        return ""
    causes = evidence.experiment.biases(evidence.serial, evidence.rows)
    if causes or not evidence.is_cross_validated:
        return ", and ".join(causes)
    # The distance was chosen for all of the files' items.
    of_all = ", and ".join(evidence.experiment.biases(evidence.serial))
    return of_all and f"counting those that are not scored, {of_all}"


def _sentences(chosen: ChosenDesign, is_triplets: bool) -> Iterator[str]:
    design = chosen.design
    dependence = design.dependence
    evidence = chosen.evidence
    unit = _unit(chosen)
    if unit == "item":
        yield f"{design.items.size:,} items, taken as independent."
    else:
        by = f" by {chosen.grouped_by!r}" if chosen.grouped_by and unit == "group" else ""
        yield f"{design.items.size:,} items in {design.independent.size:,} {_PLURALS[unit]}{by}."
    if unit == "stretch" and chosen.grouped_by:
        n_groups = len(set(dependence.groups or evidence.items))
        yield f"Its {n_groups:,} groups by {chosen.grouped_by!r} stay whole."
    if evidence.serial and not dependence.order:
        yield "Its runs and participants share no order, so `serial` changes nothing."
    if evidence.copies:
        pairs = (f"{evidence.items[first]} = {evidence.items[second]}" for first, second in evidence.copies)
        yield f"Copies of one stimulus are one group: {listing(pairs, 5)}."
    if is_triplets:
        if dependence.groups:
            yield "Choices with exactly two items of one group are left out."
        return
    if dependence.groups:
        yield f"Only pairs {_compared_pairs(chosen)} are compared."
    if reason := _reason(chosen):
        remedy = ", so its distances are cross-validated (crossnobis)" if evidence.is_cross_validated else ""
        yield f"{reason[0].upper()}{reason[1:]}{remedy}."
    if dependence.held:
        yield f"The RDMs hold constant {' and '.join(dependence.held.names)}."
    if dependence.restricts_permutations:
        yield f"Permutations are {'' if dependence.order else 'of '}{_permuted(chosen)}."


def _fold_sentences(study: StudySpec, folds: Folds | None) -> Iterator[str]:
    if not (folds and study.fold_settings):
        return
    if study.fold_settings.holds_out_runs:
        yield f"Classification holds out each of {len(folds)} runs."
        yield "Its tests are about these items in new runs."
        return
    sections = study.fold_sections
    gap = f", with a gap of {folds.gap} items" if folds.gap else ""
    intercepts = ", and an intercept for each set of runs" if folds.confounds.run_sets else ""
    yield (
        f"{' and '.join(sections).capitalize()} {'have' if sections[1:] else 'has'} {len(folds)} "
        f"{'folds' if len(folds) > 1 else 'test set'}{gap}{intercepts}."
    )
    if folds.hide_groups:
        unscored = ", and predicted RDMs are not scored" if "encoding" in sections else ""
        yield (
            f"They hold out related items, so they are the groups{unscored}. Naming the categories with "
            "`groups` gives more power."
        )
