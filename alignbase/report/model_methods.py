"""The sentences of the methods paragraph that say which models ran, and how their vectors were taken."""

import json
import re
from collections.abc import Iterator
from itertools import product

from alignbase.files import hide_folders
from alignbase.labelled.timeline import VIDEO_NETWORKS
from alignbase.measures.measure import ALL_LAYERS
from alignbase.queries.records import Record, grouped
from alignbase.queries.stored_arrays import transform_of
from alignbase.queries.wording import series
from alignbase.report.preparation import preparation
from alignbase.report.prose import distance_name, every
from alignbase.report.run import Run

_POOLING = {
    "target": "the mean over the tokens of each marked word, and over all tokens of each unmarked text",
    "all": "the mean over all tokens, special ones included",
    "first": "the first token",
    "last": "the last token",
    "own": "the model's own pooling, or the mean over a marked word's tokens, with its sentence vector as "
    "the last layer",
}
_BASELINES = {
    "pixels": "the RGB and the grey values at {size} pixels a side, each as they are and less the picture's "
    "mean, as four layers",
    "gabor": "the amplitudes of Gabor filters at {size} pixels a side, in 8 orientations and 8 × 8 cells, "
    "with a layer for each of 4 scales and one for all",
    "word-length": "the word's number of characters",
    "word-rate": "the number of words",
    "position": "the time since the run's first event, and an exponential decay over 100 s from it",
    "loudness": "the sound's root mean square, to the power 0.6",
}


def model_words(run: Run, row: Record) -> str:
    """Name a model, with its weights in brackets."""
    if not row["details"]:
        columns = run.settings["models"][row["model"]].get("columns")
        if columns:
            return (
                f"{row['model']} (the stimulus {'variables' if columns[1:] else 'variable'} {every(columns)})"
            )
        return f"{row['model']} (precomputed)"
    details = json.loads(row["details"])
    if baseline := _BASELINES.get(details.get("architecture")):
        if details["architecture"] == "pixels" and "method_version" not in details:  # a run of version 1
            baseline = "the RGB values at {size} pixels a side"
        return f"{row['model']} ({baseline.format(size=details.get('image_size', 128))})"
    version = row["revision"].removeprefix("sha256:")
    if details.get("untrained"):
        version = f"untrained, with seed {details['seed']}"
    elif not version.endswith(".pth"):  # torchvision's file names hold their hashes
        version = f"revision {version[:7]}"
    is_named = details.get("recipe") or details.get("source_sha256")
    facts = [
        hide_folders(row["weights"] if is_named else details.get("weights", row["weights"])),
        version,
        row["dtype"],
        details.get("quantize") and f"quantised as {details['quantize']}",
    ]
    return f"{row['model']} ({', '.join(filter(None, facts))})"


def extraction(run: Run, models: list[Record], scores: list[Record]) -> Iterator[str]:
    """Say which layers were read, and how each was pooled."""
    extracted = _extracted(models)
    if not (
        networks := [each for each in extracted if each["family"] != "baseline" and not each.get("surprisal")]
    ):
        return
    names = {row["model"] for row in networks}
    inputs = [row["input"] for row in scores if row["model"] in names]
    layers = grouped(
        run.sql(f"SELECT DISTINCT model, layer, layer_name FROM scores WHERE run_id = {run.id} ORDER BY ALL"),
        "model",
    )
    places = grouped(
        (model | {"where": _layers(model, layers.get((model["model"],), []))} for model in networks),
        "where",
    )
    where = "; ".join(
        place + f" for {every(x['model'] for x in rows)}" * (len(places) > 1)
        for (place,), rows in places.items()
    )
    yield f"Embeddings of the {series(inputs)} input{'s' * (len(set(inputs)) > 1)} were taken at {where}."
    if opened := every(model["model"] for model in networks if model.get("opened_branches")):
        yield (
            f"In {opened}, any residual branch that is initialised at or near zero was opened: its gain "
            "was set to 1, or its weights were drawn at random."
        )
    yield from _poolings(run, networks, scores)
    if repeated := every(
        x["input"] for x in _inputs(run) if x["input"] in inputs and x["n_stimuli"] > x["n_items"]
    ):
        yield f"The vectors of an item's stimuli were averaged ({repeated})."
    for (size, seed), rows in grouped((x for x in extracted if x.get("project")), "project", "seed").items():
        yield (
            f"Layers of {every(row['model'] for row in rows)} that had more features were "
            f"projected onto {size:,} random ones (a count sketch, with seed {seed})."
        )


def preprocessing(run: Run, models: list[Record], scores: list[Record]) -> Iterator[str]:
    """Say what was done to the stimuli on their way into each model."""
    pairs = list(_shown(run, _extracted(models), scores))
    if any(shown["pictures"] and model["architecture"] != "word-length" for model, shown in pairs):
        yield "Pictures were read as sRGB, with white behind any transparent part."
    users: dict[str, list[str]] = {}
    for model, shown in pairs:
        for step in preparation(model, shown):
            users.setdefault(step, []).append(model["model"])
    for step, names in users.items():
        yield f"For {every(names)}, {step}."


def model_rdms(run: Run, models: list[Record]) -> Iterator[str]:
    settings = {row["model"]: run.settings["models"][row["model"]] for row in models}
    ways: dict[str, list[str]] = {}
    for name, own in settings.items():
        way = f"were computed by {distance_name(transform_of(run.settings, own)[0])}"
        if own["rdms"]:
            way = "came ready-made" + ", as similarities that were reversed" * (
                own.get("values") == "similarity"
            )
        ways.setdefault(way, []).append(name)
    (way, names), *others = ways.items()
    yield (
        f"The representational dissimilarity matrices (RDMs) of {every(names) if others else 'the models'} "
        + "; ".join([way, *(f"those of {every(names)} {way}" for way, names in others)])
        + "."
    )
    scaled = (
        name for name, own in settings.items() if not own["rdms"] and transform_of(run.settings, own)[1]
    )
    if names_scaled := every(scaled):
        yield f"Each feature of {names_scaled} was first z-scored over the items."
    combined = (
        name
        for name, own in settings.items()
        if len(own.get("columns", ())) > 1 and "distance" not in own and not own.get("standardize")
    )
    if names_combined := every(combined):
        yield (
            f"The variables of {names_combined} were scaled so that a change of category, or of two standard "
            "deviations in a continuous variable, is a distance of 1."
        )


def _extracted(models: list[Record]) -> list[Record]:
    return [json.loads(row["details"]) | {"model": row["model"]} for row in models if row["details"]]


def _inputs(run: Run) -> list[Record]:
    """List each input with its numbers of `texts`, `pictures` and any `sounds`."""
    rows = run.sql(
        "SELECT input, parameters, (SELECT count(DISTINCT item_key) FROM items WHERE items.run_id = "
        "arrays.run_id AND items.input = arrays.input) AS n_items "
        "FROM arrays JOIN jobs USING (run_id, job_key) "
        f"WHERE run_id = {run.id} AND arrays.kind = 'stimuli' ORDER BY input"
    )
    sizes = [json.loads(row["parameters"]) for row in rows]
    return [row | own | {"n_stimuli": max(own.values())} for row, own in zip(rows, sizes, strict=True)]


def _shown(run: Run, models: list[Record], scores: list[Record]) -> Iterator[tuple[Record, Record]]:
    """Pair each model with the inputs on which it has a score."""
    scored = grouped(scores, "model", "input")
    for shown, model in product(_inputs(run), models):
        if (model["model"], shown["input"]) in scored:
            yield model, shown


def _layers(model: Record, scored: list[Record]) -> str:
    if asked := model.get("layers"):
        # A pattern such as h.1* says little, so the modules that it matched are named.
        matched = [row["layer_name"] for row in scored if row["layer_name"] != ALL_LAYERS]
        return f"the modules {every(matched if matched and re.search(r'[*?[]', ''.join(asked)) else asked)}"
    if model.get("recipe") or model.get("source_sha256"):
        return "every block"
    if model["architecture"] == "timm_wrapper":
        return "every stage"
    if any(
        row["layer_name"] in ("block 1", "pixels", "stem", "stage 1") for row in scored if row["layer"] == 1
    ):
        return "every hidden state"
    return "every hidden state (layer 1 is the embedding output)"


def _poolings(run: Run, networks: list[Record], scores: list[Record]) -> Iterator[str]:
    users: dict[tuple[str, str], list[str]] = {}
    for model, shown in _shown(run, networks, scores):
        if shown.get("films") and model["architecture"] in VIDEO_NETWORKS:
            users.setdefault(("clips", "the mean over all tokens"), []).append(model["model"])
            continue
        users.setdefault(_pooling(model, shown), []).append(model["model"])
    for (stimuli, vector), models in users.items():
        yield f"For {stimuli}, {every(models)} used {vector}."


def _pooling(model: Record, shown: Record) -> tuple[str, str]:
    """Describe a model's stimuli, and what was taken as its vector."""
    pooling, lone = model["pooling"], model.get("lone_word_pooling")
    if shown.get("sounds"):
        taken = {"first": "the first frame", "last": "the last frame", "flatten": "every frame"}
        span = " of the marked span" if shown["spans"] else ""
        return "sounds", taken.get(pooling, "the mean over the frames") + span
    if not shown["texts"]:
        taken = {"flatten": "every value", "first": _POOLING["first"], "last": _POOLING["last"]}
        mean = (
            "all tokens or positions"
            if pooling in ("target", "all")
            else f"each cell of a {pooling.replace('x', ' × ')} grid"
        )
        return "pictures", taken.get(pooling, f"the mean over {mean}")
    stimuli = "text with a picture" if shown["pictures"] else "text"
    if shown["pictures"] and model["family"] == "contrastive":
        return stimuli, "the sum of the two unit-length joint embeddings, as one layer"
    if pooling in _POOLING and pooling != "target":
        vector = _POOLING[pooling]
    elif shown.get("marked") == shown["texts"]:
        vector = "the mean over the tokens of the marked word"
    elif shown.get("marked") == 0:
        vector = "the mean over the text's tokens"
    else:
        vector = _POOLING["target"]
    if lone not in (None, pooling) and shown.get("marked") != shown["texts"]:
        vector += f" (for a word shown alone, {_POOLING[lone]})"
    return stimuli, vector
