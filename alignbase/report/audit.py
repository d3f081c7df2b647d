"""The report's sentences on a shape audit."""

from collections import Counter
from collections.abc import Iterable, Iterator

from alignbase.queries.records import Record, grouped
from alignbase.queries.wording import NOT_HUMAN, series
from alignbase.report import ratings
from alignbase.report.model_methods import model_words
from alignbase.report.names import isolated
from alignbase.report.prose import count, every, score
from alignbase.report.run import Run

_RULES = {"gate": "the gate", "gate_paper": "the shape paper's rule"}


def findings(run: Run) -> Iterator[str]:
    if tiers := run.read("tiers", "convergence IS NOT NULL"):
        yield from _convergence(run, tiers)
        yield from _shared_core(run)
        yield from _verdicts(run)
    else:
        rows = run.read("gate")
        reason, *others = {row["reason"] for row in rows} or ["no encoder has results"]
        yield "No convergence could be measured" + ("." if others else f": {reason}.")
        if others:
            yield from _categories(rows)
    if samples := _samples(run.read("objects")):
        yield f"These results rest on a random sample: {samples}."
    yield from ratings.findings(run)


def _samples(objects: list[Record]) -> str:
    """Say how many objects were drawn from each category that had more. Empty if none had."""
    samples = []
    for (category,), own in sorted(grouped(objects, "category").items()):
        drawn = sum(row["status"] != "not sampled" for row in own)
        if drawn < len(own):
            samples.append(f"{drawn:,} of the {len(own):,} objects of {isolated(category)}")
    return every(samples) if samples else ""


def _number(run: Run, value: float) -> str:
    return f"{value:g}" if run.published else score(value)


def _names(names: Iterable[str]) -> str:
    return every(map(isolated, names))


def _pair(row: Record) -> str:
    return f"{isolated(row['positive'])}-{isolated(row['negative'])}"


def _axes(number: int, kind: str) -> str:
    return count(number, f"{kind} axis", f"{kind} axes")


def _convergence(run: Run, tiers: list[Record]) -> Iterator[str]:
    measured = run.read("convergence", "prompt = 'bipolar' AND rho IS NOT NULL", "category, tier, rho")
    parts = (f"{_number(run, row['convergence'])} on {_axes(row['instances'], row['tier'])}" for row in tiers)
    several = run.published or len(grouped(measured, "category")) > 1
    yield (
        f"The encoders' mean convergence is {series(parts)}"
        f"{', counting an axis once in each category' * several}."
    )
    affective, irrelevant = (
        {round(row["rho"], 12) for row in measured if row["tier"] == tier}
        for tier in ("affective", "irrelevant")
    )
    ties = ", counting a tie as half" * bool(affective & irrelevant)
    for row in run.read("tier_tests", "comparison = 'affective vs irrelevant'"):
        if (share := row["common_language"]) is not None:
            # Rounding must not turn "nearly always" into "always".
            shown = share if share in (0, 1) else min(max(share, 0.001), 0.999)
            yield (
                f"An affective axis converges better than an irrelevant one in {shown:.1%} of pairings{ties}."
            )


def _shared_core(run: Run) -> Iterator[str]:
    """Name the categories at both ends, with all that tie there as printed. The paper gives only those."""
    rows = run.read("shapes_figure_3", "shared_core IS NOT NULL")
    if len(rows) < 2:
        return
    rows.sort(key=lambda row: row["shared_core"])
    levels = grouped((row | {"printed": _number(run, row["shared_core"])} for row in rows), "printed")
    ends = [f"{value} for {_names(row['category'] for row in own)}" for (value,), own in levels.items()]
    core = run.read("convergence", "shared_core AND prompt = 'bipolar' AND rho IS NOT NULL", "axis")
    alike = set(Counter(row["axis"] for row in core).values()) <= {len(rows)}
    span = f"runs from {ends[0]} to {ends[-1]}" if len(ends) > 1 else f"is {ends[0]}"
    yield (
        "On the shared core of affective axes, "
        f"{'' if alike else 'which here differs between categories, '}convergence {span}."
    )


def _verdicts(run: Run) -> Iterator[str]:
    rows = run.read("gate")
    verdicts = Counter(row["gate"] for row in rows if row["tier"] == "affective")
    lacking = verdicts.pop(None, 0)
    if verdicts:
        yield (
            f"Of {_axes(verdicts.total() + lacking, 'affective')}, the gate exposes {verdicts['expose']:,}, "
            f"marks {verdicts['provisional']:,} as provisional and withholds {verdicts['withhold']:,}."
            + f" It has no verdict on the other {lacking:,}."
            * bool(lacking)
        )
    yield from _categories(rows)
    if any(row["gate"] == "provisional" for row in rows):
        yield (
            "A provisional pair converges better than a typical irrelevant one, but not clearly enough. Do "
            "not offer it until people have checked its order."
        )
    if rates := run.read("gate_rates", "tier = 'irrelevant' AND judged > 0"):
        parts = (f"{_RULES[row['rule']]} exposes {row['exposed']:,} of {row['judged']:,}" for row in rates)
        by_rank = " The gate goes by rank, and so lets up to 5% of them pass." * (rates[0]["rule"] == "gate")
        yield f"Among the irrelevant axes, which serve as controls, {series(parts)}.{by_rank}"


def _categories(rows: list[Record]) -> Iterator[str]:
    unjudged: dict[str, list[str]] = {}
    for (category,), own in grouped(rows, "category").items():
        if any(row["gate"] for row in own):
            yield " ".join(_offer(category, own))
        else:
            unjudged.setdefault("; ".join(dict.fromkeys(row["reason"] for row in own)), []).append(category)
    for reason, categories in unjudged.items():
        yield f"No pair has a verdict for {_names(categories)}: {reason}."


def _offer(category: str, rows: list[Record]) -> Iterator[str]:
    """Say which of a category's pairs to offer, best first, and which can stand in for others."""
    exposed = grouped((row for row in rows if row["gate"] == "expose"), "tier")
    offers = [
        f"the {tier} pair{'s' * (len(own) > 1)} {every(map(_pair, own))}" for (tier,), own in exposed.items()
    ]
    if offers:
        none = "" if ("affective",) in exposed else ", but no affective pair"
        yield f"For {isolated(category)}, offer {', and '.join(offers)}{none}."
    else:
        yield f"For {isolated(category)}, there is no pair to offer."
    if provisional := sum(row["gate"] == "provisional" for row in rows):
        yield f"{count(provisional, 'pair is', 'pairs are')} provisional."
    by_name = {row["axis"]: row for row in rows}
    for row in rows:
        if other := by_name.get(row["substitute"]):
            pole = isolated(other["negative" if row["poles_swapped"] else "positive"])
            yield (
                f"The substitute for {_pair(row)} is {_pair(other)}, with “{pole}” for "
                f"“{isolated(row['positive'])}” (their orders correlate at {abs(row['substitute_rho']):.2f})."
            )
    for (reason,), own in grouped((row for row in rows if not row["gate"]), "reason").items():
        yield f"There is no verdict on {series(map(_pair, own))}: {reason}."


def methods(run: Run) -> Iterator[str]:
    yield from _material(run)
    rows = run.read("convergence")
    bipolar = [row for row in rows if row["prompt"] == "bipolar"]
    if run.read("object_projections", columns="count(*) AS scores")[0]["scores"]:
        yield from _scores(bipolar)
    if measured := [row for row in rows if row["rho"] is not None]:
        yield from _agreement(run, measured)
    for (reason,), own in grouped((row for row in bipolar if row["rho"] is None), "reason").items():
        axes = f"{count(len(own), 'axis', 'axes')} of {_names(row['category'] for row in own)}"
        yield f"Convergence could not be measured on {axes}: {reason}."
    yield from _gate(bipolar)
    yield from ratings.methods(run)
    if measured:
        yield NOT_HUMAN


def _material(run: Run) -> Iterator[str]:
    settings, objects = run.settings["audit"], run.read("objects")
    used = Counter(row["category"] for row in objects if row["status"] == "used")
    working = {row["encoder"] for row in run.read("shapes_table_1")}
    encoders = [row for row in run.read("study_models") if row["model"] in working]
    sizes = every((f"{isolated(category)}: {size:,}" for category, size in sorted(used.items())))
    names = every(isolated(model_words(run, row)) for row in encoders) or "none having results"
    yield (
        f"We audited {count(len(encoders), 'encoder')}, {names}, on {count(used.total(), 'object')} "
        f"in {count(len(used), 'category', 'categories')} ({sizes})."
    )
    if encoders and (absent := [name for name in run.settings["models"] if name not in working]):
        yield f"The study also named {_names(absent)}, which gave no results."
    most = settings["objects_per_category"]
    if samples := _samples(objects):
        yield f"We sampled {samples} at random, with seed {run.record['seed']}."
    elif most in Counter(row["category"] for row in objects).values():
        # A stored run may have no record of the objects that it did not sample.
        yield f"Any category of more than {count(most, 'object')} was sampled down to that at random."
    if left_out := Counter(row["status"] for row in objects if row["status"] not in ("used", "not sampled")):
        yield f"We left out {series(count(size, f'{why} object') for why, size in left_out.items())}."
    if seeing := [row["model"] for row in encoders if row["details"]]:
        # What a precomputed encoder saw is not on record.
        each = "Each" if len(seeing) == len(encoders) else f"For {_names(seeing)}, each"
        yield (
            f"{each} mesh was rendered in matte grey from eight viewpoints, at {settings['image_size']} "
            "pixels a side."
            if "meshes" in settings
            else f"{each} object was shown in ready-made pictures."
        )
        yield "Pictures were resized and normalised as each encoder's own configuration says."


def _scores(bipolar: list[Record]) -> Iterator[str]:
    yield (
        "An object's score on an axis is the cosine between the mean of its views' unit embeddings and the "
        "difference between the unit text embeddings of two adjectives."
    )
    sizes = {tier: len(grouped(own, "axis")) for (tier,), own in sorted(grouped(bipolar, "tier").items())}
    everywhere = sum(sizes.values()) * len(grouped(bipolar, "category")) == len(bipolar)
    yield (
        f"There were {series(f'{size:,} {tier}' for tier, size in sizes.items())} pairs of adjectives"
        f"{'' if everywhere else ', not all of them in every category'}."
    )


def _agreement(run: Run, measured: list[Record]) -> Iterator[str]:
    pairs = "averaged over pairs of encoders" if measured[0]["encoders"] > 2 else "between the two encoders"
    yield f"Convergence is Spearman's ρ across a category's objects, {pairs}."
    if draws := run.record["bootstrap"]:
        undefined = any(row["degenerate_draws"] for row in measured)
        yield (
            f"Its 95% intervals are percentiles of {count(draws, 'bootstrap draw')} over objects"
            f"{', less those in which it was undefined' * undefined}."
        )
    else:
        yield "No intervals were computed, and so no verdicts."
    if prompts := sorted({row["prompt"] for row in measured} - {"bipolar"}):
        yield f"Convergence was also measured with {series(prompts)} prompts."


def _gate(bipolar: list[Record]) -> Iterator[str]:
    if any(row["gate"] for row in bipolar):
        yield (
            "The gate compares an axis with the irrelevant axes of its category. It withholds an axis that "
            "converges no better than their median or zero, exposes one whose rank among them gives p ≤ 0.05 "
            "and whose interval lies above their median and zero, and marks the rest as provisional. "
            "Verdicts are not corrected for the number of axes."
        )
    if any(row["gate_paper"] for row in bipolar):
        yield "The shape paper's rule exposes an axis whose interval lies above the irrelevant axes' mean."
    if any(row["substitute"] for row in bipolar):
        yield (
            "A substitute is an exposed axis whose text direction and order of objects both match a weak "
            "axis's better than the irrelevant axes' best matches do (p ≤ 0.05)."
        )
