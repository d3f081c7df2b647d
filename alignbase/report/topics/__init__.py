"""The report's sentences on each analysis. A module here has `ORDER`, and `findings` or `methods`.

Findings leave out the regions of an atlas that has many, unless the module sets `TELLS_MANY_REGIONS`.
"""

import pkgutil
from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module

from alignbase.report.run import Run


def sentences(part: str, run: Run) -> Iterator[str]:
    """Yield every topic's "findings" or "methods" for a computed run."""
    topics = [import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)]
    in_brief = replace(run, skips_many_regions=part == "findings")
    for topic in sorted(topics, key=lambda topic: topic.ORDER):
        if hasattr(topic, part):
            yield from getattr(topic, part)(run if getattr(topic, "TELLS_MANY_REGIONS", False) else in_brief)
