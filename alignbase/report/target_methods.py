"""The sentences of the methods paragraph that say what each target holds, and how its RDMs were made."""

from collections.abc import Callable, Iterator

from alignbase.queries.records import Record, grouped
from alignbase.queries.stored_arrays import transform_of
from alignbase.report.prose import count, distance_name, every, target_name
from alignbase.report.run import Run


def model_targets(run: Run, targets: list[Record]) -> Iterator[Record]:
    """Yield the targets that are a model's layer, each with that model's row and its `input`."""
    models = {row["model"]: row for row in run.read("study_models")}
    for row in targets:
        if row["kind"] == "model":
            model = target_settings(run, row)["model"]
            shown, _, layer = row["detail"].removeprefix(f"{model} on ").rpartition(", layer ")
            yield row | models[model] | {"input": shown, "layer": layer}


def selection(targets: list[Record]) -> Iterator[str]:
    for row in {target_name(row): row for row in targets}.values():
        if row["subset"]:
            yield f"{target_name(row)} kept the items with {row['subset']}."
    for (size,), rows in grouped((row for row in targets if row["n_excluded"]), "n_excluded").items():
        each = "each of " if len(set(map(target_name, rows))) > 1 else ""
        yield f"We excluded {count(size, 'further participant')} from {each}{every(map(target_name, rows))}."
    if left_out := every(target_name(row) for row in targets if row["left_out"]):
        yield f"Items that some model lacks were left out of {left_out}."


def target_rdms(run: Run, targets: list[Record]) -> Iterator[str]:
    listed = grouped(run.read("pair_lists"), "condition", "target")
    ready = (x for x in targets if x["kind"] == "rdms" and (x["condition"], x["target"]) not in listed)
    for (size, made_with), rows in grouped(ready, "n_participants", "detail").items():
        yield (
            f"For {every(map(target_name, rows))} we read {count(size, 'ready-made RDM')}"
            f"{' each' * (len(rows) > 1)}{f', made with {made_with}' if made_with else ''}."
        )
    for rows in grouped(
        (x for x in targets if x["kind"] == "responses"), "distance", "n_participants"
    ).values():
        yield from _responses(run, rows)

    def having(test: Callable[[Record], object]) -> str:
        return every(target_name(row) for row in targets if test(target_settings(run, row)))

    if names := having(lambda own: own.get("mask")):
        yield f"Only the voxels or vertices in the masks of {names} were read."
    if names := having(lambda own: "run" in own.get("axes", ()) and own["rdms"]):
        yield f"Each participant's RDMs of {names} were averaged over runs."
    if names := having(lambda own: own.get("responses") and transform_of(run.settings, own)[1]):
        yield f"Each channel of {names} was first z-scored over the items."
    if names := having(lambda own: own.get("values") == "similarity"):
        yield f"The similarities of {names} were subtracted from their largest, to give dissimilarities."
    scaled = [
        row for row in targets if target_settings(run, row).get("pooling") in ("normalised", "normalized")
    ]
    means = grouped(run.read("pair_lists", "averaged"), "condition", "target")
    if names := every(target_name(x) for x in scaled if (x["condition"], x["target"]) not in means):
        yield f"Each participant's RDM of {names} was divided by its standard deviation."
    if names := every(target_name(x) for x in scaled if (x["condition"], x["target"]) in means):
        yield f"Each participant's ratings of {names} were z-scored."


def target_settings(run: Run, target: Record) -> Record:
    """Return the `[[targets]]` table that made a target. A region has its atlas's."""
    name = (
        (target["detail"] or "").removeprefix("a region of ")
        if target["kind"] in ("responses", "time_series")
        else ""
    )
    usual = target["condition"] if target["kind"] == "model" else "default"  # a model's goes by its input
    tables = [own for own in run.settings["targets"] if own.get("condition", usual) == target["condition"]]
    return next((own for wanted in (target["target"], name) for own in tables if own["name"] == wanted), {})


def _responses(run: Run, targets: list[Record]) -> Iterator[str]:
    first, keys = targets[0], grouped(targets, "condition", "target")
    people = run.sql(
        "SELECT condition, target, n_trials, n_runs, n_channels, n_items, n_used FROM recordings "
        "JOIN (SELECT run_id, condition, target, count(*) AS n_used FROM items WHERE used GROUP BY ALL) "
        "USING (run_id, condition, target) "
        f"WHERE run_id = {run.id}"
    )
    people = [row for row in people if (row["condition"], row["target"]) in keys]
    repeated = [row for row in people if row["n_items"] and row["n_trials"] > row["n_items"]]
    facts = [_span(people, "n_channels", "channel")] if people else []
    # Trials were counted before any items were left out.
    if repeated and all(row in repeated and row["n_items"] == row["n_used"] for row in people):
        facts.append(_span(people, "n_trials", "trial"))
        facts += [_span(people, "n_runs", "run")] if all(row["n_runs"] for row in people) else []
    dropped = sum(row["dropped_voxels"] or 0 for row in targets)
    yield (
        f"For {every(map(target_name, targets))}, RDMs were computed by {distance_name(first['distance'])} "
        f"from the responses of {count(first['n_participants'], 'participant')}"
        + (f" ({', '.join(facts)})" if facts else "")
        + f", without {count(dropped, 'voxel')} in all that had no values" * bool(dropped)
        + "."
    )
    if repeated and first["distance"] != "crossnobis":
        yield f"An item's trials were averaged first for {every(map(target_name, repeated))}."
    for (detail,), rows in grouped(targets, "detail").items():
        if "large_atlas" in rows[0]:
            continue
        if detail and detail.startswith("a region of "):
            names = every(map(target_name, rows))
            yield f"{names} {'are regions' if len(rows) > 1 else 'is a region'} of an atlas."
        elif detail:
            yield f"{every(map(target_name, rows))} took the voxels of the atlas {detail}."


def _span(people: list[Record], column: str, noun: str) -> str:
    least, most = (pick(row[column] for row in people) for pick in (min, max))
    return f"{least:,} to " * (least < most) + count(most, noun)
