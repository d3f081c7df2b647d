"""The ways to score a layer against a target. A module counts by being in this folder.

Study files, scoring, figures and the report all read these records. A scorer reaches for the statistics only
when it is called, so that reading a warehouse needs none of them.
"""

import pkgutil
from functools import cache
from importlib import import_module

from alignbase.errors import InputError, listing
from alignbase.measures.measure import DECLARED, Controlled, Measure


@cache
def declared_measures() -> dict[str, Measure]:
    """Return every measure by its name, in the order in which they are listed and reported."""
    for module in pkgutil.iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
    return {measure.name: measure for measure in sorted(DECLARED, key=lambda measure: measure.order)}


def optional_measures() -> dict[str, Measure]:
    """Return those that a study can list under `measures`, and that `alignbase.score` takes."""
    return {name: measure for name, measure in declared_measures().items() if measure.is_optional}


def optional_measure(name: str) -> Measure:
    if name not in optional_measures():
        raise InputError(f"measure must be one of {listing(optional_measures(), 50)}, not {name!r}.")
    return optional_measures()[name]


def controlled_measure(name: str) -> Controlled:
    """Return the record behind the rows of `controlled_scores` that have this measure."""
    controlled = declared_measures()[name].controlled
    assert controlled is not None
    return controlled


def measure_label(name: str) -> str:
    """Return what an axis or a sentence calls a stored measure. One from another release keeps its name."""
    return declared_measures()[name].label if name in declared_measures() else name
