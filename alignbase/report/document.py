"""The report's page, filled with the studies' sections."""

import base64
import hashlib
from collections.abc import Sequence
from pathlib import Path

import jinja2
from markupsafe import Markup

from alignbase import __version__
from alignbase.queries.wording import NOT_HUMAN
from alignbase.report.run import current_runs
from alignbase.report.sections import section
from alignbase.schema.views import read_views
from alignbase.schema.warehouse import Connection, Warehouse

_PAGE = Path(__file__).parent / "page"


def render(warehouse: Warehouse, connection: Connection, studies: Sequence[str]) -> str:
    runs = current_runs(warehouse, connection, studies)
    papers = {run.study for run in runs if run.published}
    sections = [section(run, follows_paper=run.study in papers) for run in runs]
    used = {table["view"] for each in sections for part in each["tables"].values() for table in part}
    used |= {figure["chart"].view for each in sections for figure in each["figures"]}
    script = _joined("tables.js", "explorer_address.js", "explorer_cards.js", "explorer.js")
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_PAGE),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["with_code"] = _with_code
    environment.policies["json.dumps_kwargs"] = {
        "separators": (",", ":"),
        "allow_nan": False,
        "ensure_ascii": False,
    }
    return environment.get_template("report.html").render(
        sections=sections,
        views={name: view for name, view in sorted(read_views().items()) if name in used},
        version=__version__,
        not_human=NOT_HUMAN,
        style=_joined("report.css", "explorer.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _with_code(text: str) -> Markup:
    """Set the words between backticks as code. It is for the project's own text."""
    parts = text.split("`")
    return Markup("").join(
        Markup("<code>%s</code>") % own if place % 2 else own for place, own in enumerate(parts)
    )


def _joined(*names: str) -> str:
    return "".join((_PAGE / name).read_text(encoding="utf-8") for name in names)
