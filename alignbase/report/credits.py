"""The sentences that end a methods paragraph: whose public data the study read, and what it ran in."""

import json
from collections.abc import Iterator

from alignbase.queries.wording import series
from alignbase.report.citations import bibliography
from alignbase.report.prose import every
from alignbase.report.run import Run

# What a study's settings name, and whose it is.
PUBLIC_DATA = {
    (
        "data:pereira/language",
        "data:pereira/visual",
        "data:pereira/original",
        "data:pereira/same_rdm",
    ): "fMRI responses [@pereira2018]",
    (
        "data:pereira/stimuli",
        "data:pereira/screen",
        "data:pereira/concepts",
        "published/concepts_words",
    ): "stimuli [@pereira2018]",
    ("data:pereira/vectors", "data:glove/"): "word vectors [@pennington2014]",
    ("published/lancaster_180",): "sensorimotor norms [@lynott2020]",
    ("data:images92/images",): "pictures [@kriegeskorte2008it]",
    ("data:images92/92_brain", "data:images92/92_model"): "RDMs [@kriegeskorte2008it; @nili2014]",
    ("data:images92/fmri",): "fMRI responses [@cichy2014; @cichy2019]",
    ("data:images92/92_behav",): "similarity judgements [@mur2013]",
    ("data:fingers/",): "fMRI responses [@ejaz2015]",
    ("data:haxby/",): "fMRI responses [@haxby2001]",
    ("data:eeg/",): "EEG responses [@vanvliet2020]",
    ("data:alice/",): "fMRI responses and their story [@brennan2016]",
}


def credits(run: Run) -> Iterator[str]:
    settings = json.dumps({key: value for key, value in run.settings.items() if key != "description"})
    if read := [what for starts, what in PUBLIC_DATA.items() if any(f'"{x}' in settings for x in starts)]:
        yield f"We used published {series(read)}."
    papers = {weights: key for key, work in bibliography().items() for weights in work.get("weights", ())}
    if models := every(
        f"{row['model']} [@{papers[row['weights']]}]"
        for row in run.read("study_models")
        if row["weights"] in papers
    ):
        yield f"Each published model is described in its own paper: {models}."
    if run.record["study_file"] == "the built-in shapes-lite":
        yield (
            "The meshes are from Sweet Home 3D's furniture libraries (CC0 and CC BY), as packaged by Debian."
        )
    if run.is_audit:
        yield "The audit follows a published method [@bux]."
    details = [json.loads(row["details"]) for row in run.read("study_models", "details IS NOT NULL")]
    networks = [each for each in details if each["family"] != "baseline"]
    libraries = {"torch": "PyTorch {} [@paszke2019]"} if networks else {}
    if any(
        not (x.get("recipe") or x.get("source_sha256") or x["architecture"] == "open_clip") for x in networks
    ):
        libraries["transformers"] = "Transformers {} [@wolf2020]"
    named = [
        text.format(run.environment[name].partition("+")[0])
        for name, text in libraries.items()
        if name in run.environment
    ]
    software = series([f"alignbase {run.environment['alignbase']}", *named])
    yield f"The study ran in {software}, with seed {run.record['seed']}."
