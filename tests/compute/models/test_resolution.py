import json
import pickle
import shutil
import subprocess
import sys

import pytest
from pydantic import ValidationError

from alignbase.compute.models import registry, resolve_model
from alignbase.errors import ModelError
from alignbase.ingest.study.model_settings import ModelSettings
from alignbase.labelled.items import Stimulus
from tests.compute.models.support import edit_json, edit_weights, marked, resolved
from tests.conftest import ROOT
from tests.tiny_models import (
    ARCHITECTURES,
    REGISTRY_ARCHITECTURES,
    add_sentence_modules,
    build,
    write_regions,
)

WORD, SENTENCE = [Stimulus("dog", "dog")], [marked("the [dog] is")]
FAMILIES = {
    "language": ["bert", "gpt2", "llama", "mistral", "t5"],
    "vision": ["vit", "dinov2", "resnet", "detr"],
    "contrastive": ["clip", "align", "siglip", "siglip2", "siglip2_naflex", "flava", "open_clip"],
    "vl-encoder": ["lxmert", "visual_bert"],
    "generative": ["idefics2", "idefics3", "llava_next", "qwen3_vl"],
    "speech": ["whisper", "wav2vec2"],
}
KINDS = ["text alone", "a picture alone", "text with a picture", "a sound"]
READS = {
    "language": [True, False, False, False],
    "vision": [False, True, False, False],
    "contrastive": [True, True, True, False],
    "vl-encoder": [True, False, True, False],
    "generative": [True, False, True, False],
    "speech": [False, False, False, True],
}


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_the_family_is_found_from_the_config(tiny, architecture):
    model = resolved(tiny(architecture))
    assert architecture in FAMILIES[model.family]
    assert list(map(model.reads, KINDS)) == READS[model.family]
    assert model.has_joint_space == (model.family == "contrastive")


@pytest.mark.parametrize("name", registry())
def test_every_registry_entry_resolves_with_other_weights(tiny, name):
    model = resolved(name, weights=str(tiny(REGISTRY_ARCHITECTURES[name])))
    assert model.counterpart is None or registry()[model.counterpart]["family"] == "language"
    assert model.details["registry"] == name
    assert pickle.loads(pickle.dumps(model)) == model
    assert model.download_bytes() == 0


def test_a_study_overrides_the_registry(tiny):
    weights = str(tiny("llava_next"))
    paper, own = (
        resolved("LLaVA", weights=weights),
        resolved("LLaVA", weights=weights, dtype="float32", quantize="none"),
    )
    assert (paper.dtype, paper.details["quantize"], paper.counterpart) == ("float16", "nf4", "Llama3")
    assert (own.dtype, own.quantize, own.settings.prompt) == ("float32", None, paper.settings.prompt)


def test_a_copy_of_qwens_embedding_model_is_not_taken_for_the_generative_one(own_copy, tmp_path):
    folder = own_copy("qwen3_vl")
    named, headless, scripted = (
        shutil.copytree(folder, tmp_path / name) for name in ("Qwen3-VL-Embedding-2B", "saved", "older")
    )
    edit_json(headless / "config.json", architectures=["Qwen3VLModel"])
    for unclear in (named, headless):
        with pytest.raises(ModelError, match='Set family = "contrastive"'):
            resolved(unclear)
        assert resolved(unclear, family="contrastive").method.module == "qwen"
    (scripted / "scripts").mkdir()
    (scripted / "scripts/qwen3_vl_embedding.py").touch()
    for copy in (scripted, add_sentence_modules(folder, {"pooling_mode": "lasttoken"})):
        assert resolved(copy).method.module == "qwen"


def test_resolving_imports_no_torch(tiny):
    script = (
        "import sys, pathlib\n"
        "from alignbase.compute.models import resolve_model\n"
        "from alignbase.ingest.study.model_settings import ModelSettings\n"
        "model = resolve_model(ModelSettings(id='BERT', weights=sys.argv[1]), pathlib.Path(), seed=0)\n"
        "model.identity(None), model.details, model.download_bytes()\n"
        "print(sorted({'torch', 'transformers', 'open_clip'} & set(sys.modules)))\n"
    )
    root = ROOT
    done = subprocess.run(
        [sys.executable, "-c", script, tiny("bert")], capture_output=True, text=True, cwd=root
    )
    assert done.stdout == "[]\n", done.stderr


def test_identity_ignores_names_places_and_batching(tiny, tmp_path):
    shutil.copytree(tiny("bert"), tmp_path / "moved")
    (tmp_path / "moved" / "README.md").write_text("notes")
    settings = ModelSettings(id="moved", batch_size=3, device_map="auto", dtype="float32", pooling="target")
    moved = resolve_model(settings, tmp_path, seed=5)
    assert moved.id == "moved"
    assert moved.identity(SENTENCE) == resolved(tiny("bert")).identity(SENTENCE)


def test_identity_changes_with_all_that_changes_the_vectors(tiny, own_copy, tmp_path):
    changes = [{}, {"dtype": "bfloat16"}, {"quantize": "nf4"}, {"pooling": "all"}, {"prompt": "a {text}"}]
    changes += [{"lone_word_pooling": "all"}, {"tokenizer": str(tiny("gpt2"))}]
    models = [resolved(tiny("bert"), **change) for change in changes]
    folder = own_copy("bert")
    edit_weights(folder, lambda weights: {name: value + 1e-3 for name, value in weights.items()})
    models += [resolved(folder), resolved(build("bert", tmp_path / "other", seed=1))]
    assert len({json.dumps(model.identity(WORD)) for model in models}) == len(models)


@pytest.mark.parametrize("architecture", ["bert", "siglip", "qwen3_vl"])
def test_tiny_checkpoints_are_the_same_each_time(tiny, tmp_path, architecture):
    assert resolved(build(architecture, tmp_path)).revision == resolved(tiny(architecture)).revision


def test_identity_leaves_out_what_these_stimuli_do_not_use(tiny, pictures):
    seen = [marked("the [dog] is", image=pictures[0])]
    plain = resolved(tiny("idefics3"))
    assert resolved(tiny("idefics3"), lone_word_pooling="all").identity(SENTENCE) == plain.identity(SENTENCE)
    for change in ({"image_prompt": "{text}{image}"}, {"image_splitting": False}):
        assert resolved(tiny("idefics3"), **change).identity(SENTENCE) == plain.identity(SENTENCE)
        assert resolved(tiny("idefics3"), **change).identity(seen) != plain.identity(seen)
    assert resolved(tiny("clip"), pooling="all").identity(None) == resolved(tiny("clip")).identity(None)


def test_identity_follows_region_features_and_the_noise_seed(tiny, pictures, tmp_path):
    seen = [Stimulus("dog", "dog", image=pictures[0])]
    first, second = (resolved(tiny("lxmert"), seed, detector=str(tiny("detr"))) for seed in (0, 1))
    assert first.identity(WORD) != second.identity(WORD)
    assert first.identity(seen) == second.identity(seen)

    names = [pictures[0].name, "renamed.png"]
    before = resolved(tiny("lxmert"), regions=write_regions(tmp_path / "r.npz", names))
    renamed = [Stimulus("dog", "dog", image=shutil.copy(pictures[0], tmp_path / "renamed.png"))]
    assert before.identity(renamed) != before.identity(seen)
    after = resolved(tiny("lxmert"), regions=write_regions(tmp_path / "r.npz", names, seed=1))
    assert after.identity(seen) != before.identity(seen)
    for model in (first, after):
        assert "/" not in json.dumps([model.id, model.details])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"id": "./absent/model"}, "no folder"),
        ({"id": "empty"}, r"no config\.json"),
        ({"id": "bert/config.json"}, "is a file"),
        ({"id": "bert", "revision": "v2"}, "is a folder"),
        ({"id": "bert", "image_splitting": False}, "no use for 'image_splitting'"),
        ({"id": "bert", "regions": "absent.npz"}, "do not exist"),
        ({"id": "CLIP"}, r'id = "\./CLIP"'),
        ({}, "'LXMERT'"),
    ],
)
def test_mistakes_are_explained(own_copy, tmp_path, settings, message):
    shutil.copytree(own_copy("bert"), tmp_path / "CLIP")
    (tmp_path / "empty").mkdir()
    with pytest.raises(ModelError, match=message):
        resolve_model(ModelSettings(**settings), tmp_path, seed=0)


@pytest.mark.parametrize(
    "settings",
    [
        {"prompt": "a word"},
        {"image_prompt": "{text}"},
        {"regions": "r.npz", "detector": "d"},
        {"batch_size": 0},
    ],
)
def test_impossible_settings_are_refused(settings):
    with pytest.raises(ValidationError):
        ModelSettings(id="BERT", **settings)


def test_the_manual_covers_every_setting_and_registry_entry():
    manual = (ROOT / "docs" / "models.md").read_text(encoding="utf-8")
    for name in (*ModelSettings.model_fields, *registry()):
        assert f"`{name}`" in manual
    for entry in registry().values():
        assert entry["weights"] in manual
