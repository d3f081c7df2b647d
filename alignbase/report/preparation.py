"""In words, how one model's stimuli were prepared: resizing, normalising, prompts and resampling."""

from collections.abc import Iterator, Sequence

from alignbase.labelled.timeline import DEFAULT_STEP, VIDEO_NETWORKS
from alignbase.queries.records import Record

# What `preprocess = "imagenet"` stands for.
_IMAGENET: Record = {
    "resize_size": [256],
    "crop_size": [224],
    "interpolation": "bilinear",
    "mean": [0.485, 0.456, 0.406],
    "std": [0.229, 0.224, 0.225],
}


def preparation(model: Record, shown: Record) -> Iterator[str]:
    """Yield clauses for a model's `details` and an input's numbers of `texts`, `pictures` and `sounds`."""
    if shown.get("films"):
        if model["architecture"] in VIDEO_NETWORKS:
            yield "its number of frames was spread evenly over each clip"
        else:
            step = model.get("step", DEFAULT_STEP)
            yield f"each clip's frames were taken about {step:g} s apart, and their vectors averaged"
        shown = shown | {"pictures": shown["films"]}
    if model["family"] == "baseline":
        return
    if shown.get("sounds"):
        rate = f"{model['sample_rate']:,} Hz" if "sample_rate" in model else "the model's rate"
        context = ""
        if shown["spans"]:
            seconds = model.get("context_seconds")
            context = ", and a marked span was heard with up to " + (
                "30 s of sound in all" if seconds is None else f"{seconds:g} s on each side"
            )
        yield f"each sound was mixed to one channel and resampled to {rate}{context}"
    if model.get("source_sha256") and model.get("preprocess") != "imagenet":
        name = model.get("preprocess", "<python>")
        if "preprocess" in model or not shown.get("sounds"):
            yield "stimuli were prepared by our own function" + f" {name}" * (name != "<python>")
    elif shown["pictures"]:
        yield _pictures(model)
    prompt = model.get("image_prompt") if shown["pictures"] else model.get("prompt")
    if shown["texts"] and (prompt := prompt or model.get("prompt")):
        yield f"each text was set in the prompt “{' '.join(prompt.split())}”"
    if shown["texts"] and model.get("leading_space") and (prompt or "{text}").startswith("{text}"):
        yield "any word shown alone was tokenised with a space before it"
    if instruction := model.get("instruction"):
        yield f"the instruction was “{instruction}”"


def _pictures(model: Record) -> str:
    if model["family"] == "vl-encoder":
        whence = f"found by the detector {model['detector']}" if "detector" in model else "read from a file"
        return f"pictures entered as region features, {whence}"
    steps = _IMAGENET if model.get("preprocess") == "imagenet" else model.get("recipe", {}).get("preprocess")
    if not steps:
        tiles = {True: ", and cut into tiles", False: ", without cutting them into tiles", None: ""}
        return (
            "pictures were resized and normalised as the weights' own configuration says"
            + tiles[model.get("image_splitting")]
        )
    if "input_size" in steps:  # timm's
        sides = " × ".join(map(str, steps["input_size"][1:]))
        sizing = (
            f"resized and cropped to {sides} pixels ({steps['interpolation']}, keeping "
            f"{100 * steps['crop_pct']:g}%, timm's crop mode “{steps['crop_mode']}”)"
        )
    else:
        size, crop = steps["resize_size"], steps["crop_size"][0]
        resized = (
            f"{size[0]} pixels on the shorter side" if len(size) == 1 else f"{size[0]} × {size[1]} pixels"
        )
        sizing = f"resized to {resized} ({steps['interpolation']}), cropped to the central {crop} × {crop}"
    return (
        f"pictures were {sizing} and normalised (means {_numbers(steps['mean'])}; standard deviations "
        f"{_numbers(steps['std'])})"
    )


def _numbers(values: Sequence[float]) -> str:
    return ", ".join(f"{value:.3g}" for value in values)
