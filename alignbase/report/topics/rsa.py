"""Each target's highest Spearman score, and its lead over the other models."""

from collections.abc import Iterator

from alignbase.queries.records import Record, grouped
from alignbase.queries.wording import series
from alignbase.report.prose import highest, model_name, score, scores_by_verdict, target_name, uncertainty
from alignbase.report.run import Run

ORDER = 1
_PAIRING = "model", "input", "condition", "target"
_MOST_RIVALS = 14


def findings(run: Run) -> Iterator[str]:
    best = run.read("best_layer")
    layers = grouped(run.read("rsa_scores", columns=f"{', '.join(_PAIRING)}, layer, rho"), *_PAIRING)
    columns = "condition, target, model_a, input_a, model_b, input_b, significant, ci_low, ci_high"
    tested = run.read("comparisons_both_ways", "measure = 'spearman' AND p IS NOT NULL", columns)
    tests = grouped(tested, "model_a", "input_a", "condition", "target")
    for rows in grouped(best, "condition", "target").values():
        tied = highest(rows, "rho")
        top, names = tied[0], [model_name(row, best) for row in tied]
        details = [_layers(layers[_key(row)]) + uncertainty(row, run.floors) for row in tied]
        if len(tied) == 1:
            text = f"{names[0]} scores{' highest,' * (len(rows) > 1)} ρ = {score(top['rho'])}{details[0]}"
        else:
            each = series(name + detail for name, detail in zip(names, details, strict=True))
            text = f"there is a tie for the highest score, ρ = {score(top['rho'])}, between {each}"
        sentences = [f"On {target_name(top)}, {text}."]
        if all(row["p"] is not None and row["p"] >= 0.05 for row in tied):
            sentences.append("That is not significantly above chance.")
        if top["reliable_target"] is False:
            sentences.append("The participants agree no more than by chance, so scores on it say little.")
        if len(sizes := grouped(rows, "n_pairs")) > 1:
            pairs = (f"{n:,} for {series(model_name(x, best) for x in own)}" for (n,), own in sizes.items())
            sentences.append(f"The scores rest on different pairs of items ({'; '.join(pairs)}).")
        rivals = {model_name(row, best): row for row in rows if row not in tied}
        if others := [row for row in rivals.values() if row["p"] is not None]:
            sentences.append(f"Otherwise ρ is {scores_by_verdict(others, best, 'rho', run.floors)}.")
        yield " ".join([*sentences, *_lead(names[0], run.whom(top), rivals, tests.get(_key(top), []))])
    notes, has_layers = [], any(row["depth"] is not None for row in best)
    if has_layers and any(row["p"] is not None or row["ci_low"] is not None for row in best):
        what = "Tests and intervals" if run.record["bootstrap"] else "Tests"
        notes.append(f"{what} allow for picking each model's best layer.")
    if tested:
        notes.append("Square brackets hold the 95% interval of the leader's lead.")
    if len(tested) > 2 * len(grouped(tested, "condition", "target")):
        notes.append("It is not corrected, so it can miss 0 where the corrected test finds no difference.")
    if len(best) > len(grouped(best, "condition", "target")) and any(row["p"] is not None for row in best):
        notes.append("A score's p does not allow for picking the best model.")
    if notes:
        yield " ".join(notes)


def _key(row: Record) -> tuple[str, ...]:
    return tuple(row[name] for name in _PAIRING)


def _layers(layers: list[Record]) -> str:
    tied = [row["layer"] for row in highest([row for row in layers if row["rho"] is not None], "rho")]
    return f" at layer{'s' * (len(tied) > 1)} {series(tied)} of {len(layers)}" * (len(layers) > 1)


def _lead(name: str, whom: str, rivals: dict[str, Record], tests: list[Record]) -> Iterator[str]:
    """Sort the rivals by their test against the leader, closest first."""
    by_rival = {(row["model_b"], row["input_b"]): row for row in tests}
    verdicts: dict[str, list[str]] = {}
    for rival, row in rivals.items():
        if (test := by_rival.get((row["model"], row["input"]))) is None:
            verdicts.setdefault("untested", []).append(f"{rival} (ρ = {score(row['rho'])})")
        else:
            verdict = "level" if not test["significant"] else "ahead of" if test["ci_low"] > 0 else "behind"
            interval = f"[{score(test['ci_low'])}, {score(test['ci_high'])}]"
            verdicts.setdefault(verdict, []).append(f"{rival} {interval}")
    named = {verdict: series(names, _MOST_RIVALS) for verdict, names in verdicts.items()}
    clauses = [
        f"{name} is significantly {side} {named[side]}" for side in ("ahead of", "behind") if side in named
    ]
    if "level" in named:
        others = series(verdicts["level"], _MOST_RIVALS, "or")
        clauses.append(f"no difference was detected between {name} and {others}")
    if clauses:
        corrected = ", after Holm's correction" * (len(tests) > 1)
        yield f"For {whom}{corrected}, {'; '.join(clauses)}."
    if "level" in named:
        yield "That does not show that they are equal."
    if "untested" in named:
        yield f"Its lead over {named['untested']} was not tested."
