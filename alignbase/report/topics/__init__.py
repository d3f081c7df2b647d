"""The report's sentences on each analysis. A module here has `ORDER`, and `findings` or `methods`.
A `METHODS_ORDER` takes the place of `ORDER` in Methods.

Findings leave out the regions of an atlas that has many, unless the module sets `TELLS_MANY_REGIONS`. They
call a target that has a searchlight its "whole mask", unless the module sets `NAMES_WHOLE_MASKS` to False.
"""

import pkgutil
from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from types import ModuleType

from alignbase.report.run import Run


def sentences(part: str, run: Run) -> Iterator[str]:
    """Yield every topic's "findings" or "methods" for a computed run."""
    topics = [import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)]
    for topic in sorted(topics, key=lambda topic: getattr(topic, f"{part.upper()}_ORDER", topic.ORDER)):
        if hasattr(topic, part):
            yield from getattr(topic, part)(_as_told_by(topic, run) if part == "findings" else run)


def _as_told_by(topic: ModuleType, run: Run) -> Run:
    return replace(
        run,
        skips_many_regions=not getattr(topic, "TELLS_MANY_REGIONS", False),
        names_whole_masks=getattr(topic, "NAMES_WHOLE_MASKS", True),
    )
