"""How trials and epochs were read."""

from collections.abc import Iterator

from alignbase.queries.records import Record, grouped
from alignbase.report.prose import distance_name, every, target_name
from alignbase.report.run import Run

ORDER = 16.5
_NOISE = {
    "diagonal": "diagonal noise covariance",
    "shrinkage": "noise covariance with shrinkage [@schafer2005]",
}


def methods(run: Run) -> Iterator[str]:
    units = {_key(row): row["time_unit"] for row in run.read("time_units")}
    targets = [
        own | {"target": own["name"], "condition": own.get("condition") or "default"}
        for own in run.settings["targets"]
    ]
    without_rsa = {_key(design) for design in run.designs if run.is_only_classified(design)}
    yield from _noise([own for own in targets if _key(own) not in without_rsa])
    for own in targets:
        yield from _reading(own, own.get("time_unit") or units.get(_key(own)) or _unit_of_window(own))
    if run.read("target_reliability", "n_participants > 0"):
        yield "Split-half reliability is Spearman's ρ between the RDMs of odd and even runs, or of repeats."


def _key(row: Record) -> tuple[str, str]:
    return row["condition"], row["target"]


def _noise(targets: list[Record]) -> Iterator[str]:
    """Say how the noise covariance was estimated, once for all targets that are alike in that."""
    weighted = (
        own | {"noise": own.get("noise") or ("shrinkage" if own["distance"] == "mahalanobis" else "identity")}
        for own in targets
        if own.get("distance") in ("crossnobis", "mahalanobis")
    )
    for (distance, noise, noise_runs), alike in grouped(weighted, "distance", "noise", "noise_runs").items():
        names = every(map(target_name, alike))
        cited = f"{distance_name(distance)} [@walther2016]"
        is_apart = distance == "crossnobis" and noise_runs == "other"
        whence = "the runs other than the two being multiplied" if is_apart else "all trials"
        yield (
            f"For {names}, the {cited} weighed all channels alike."
            if noise == "identity"
            else f"For the {cited} of {names}, a {_NOISE[noise]} was estimated from {whence}."
        )


def _unit_of_window(own: Record) -> str | None:
    """Apply the rule of the view `time_units` to a target that has no time course."""
    times = own.get("window") or own.get("crop") or ()
    is_seconds = own.get("time_series") or (any(time % 1 for time in times) and max(map(abs, times)) < 20)
    return "s" if is_seconds else None


def _reading(own: Record, time_unit: str | None) -> Iterator[str]:
    name = target_name(own)
    unit = f" {time_unit}" if time_unit else ""
    if own.get("channels"):
        yield f"Of {name}, the sensors {every(own['channels'])} were read."
    if "smooth" in own:
        yield f"{name} was smoothed by a sliding mean of width {own['smooth']:g}{unit}."
    if "crop" in own:
        yield f"{name} was cropped to the times from {own['crop'][0]:g} to {own['crop'][1]:g}{unit}."
    if "window" in own:
        yield f"{name} was averaged over the times from {own['window'][0]:g} to {own['window'][1]:g}{unit}."
    if own.get("decimate", 1) > 1:
        yield f"Each {own['decimate']} successive time points of {name} were averaged."
    if own.get("resample_masks"):
        yield f"The masks or atlases of {name} were moved to the responses' grid by nearest neighbours."
