"""Which regions a figure with a panel for each target shows, when an atlas has too many."""

from collections.abc import Sequence
from dataclasses import dataclass

from alignbase.labelled.items import MANY_REGIONS
from alignbase.schema.warehouse import Connection

N_LEADING_REGIONS = 6


@dataclass(frozen=True)
class Targets:
    """A query's targets: `regions` of atlases that have many, highest score first, and `others`."""

    regions: Sequence[str]
    others: Sequence[str]

    @property
    def leading(self) -> list[str]:
        return [*self.others, *self.regions[:N_LEADING_REGIONS]]

    @property
    def note(self) -> str:
        return (
            f"Of {len(self.regions):,} regions, these are the {min(len(self.regions), N_LEADING_REGIONS)} "
            "with the highest scores. --target chooses others, and the figure of regions has all."
        )


def targets_in(connection: Connection, sql: str) -> Targets:
    if not {"run_id", "condition", "target"} <= set(connection.sql(sql).columns):
        return Targets((), ())
    rows = connection.sql(
        f"SELECT target, max(n_regions) > {MANY_REGIONS} "
        f"FROM target_families SEMI JOIN ({sql}) USING (run_id, condition, target) "
        "LEFT JOIN (FROM best_layers JOIN scores USING (run_id, model, input, condition, target, measure, "
        "layer) SELECT run_id, condition, target, score) USING (run_id, condition, target) GROUP BY target "
        "ORDER BY max(score) DESC NULLS LAST, target"
    ).fetchall()
    return Targets(
        [name for name, is_many in rows if is_many], [name for name, is_many in rows if not is_many]
    )
