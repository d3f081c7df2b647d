"""Pinning and downloading, against a stand-in for the hub on loopback."""

import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import huggingface_hub
import pytest
import transformers
from huggingface_hub import constants

from alignbase.compute.models import load, resolve_model
from alignbase.errors import ModelError
from alignbase.ingest.study.model_settings import ModelSettings
from tests.compute.models.support import assert_close, encode, marked, resolved, vectors
from tests.tiny_models import add_sentence_modules, build

OLD, NEW = "a" * 40, "b" * 40
WORD = [marked("the [dog] is")]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server.hub, urlsplit(self.path).path
        hub.requests.append((self.command, path))
        if hub.busy and hub.busy[0] in f"{self.command} {path}":
            hub.busy.pop(0)
            return self.answer(429, b"", {})
        is_listing = path.startswith("/api/models/")
        repository, _, rest = path.removeprefix("/api/models").partition(
            "/revision/" if is_listing else "/resolve/"
        )
        revision, _, name = rest.partition("/")
        commit = hub.main if revision == "main" else revision
        if repository == "/lab/gated":
            return self.answer(401, b"", {"X-Error-Code": "GatedRepo"})
        if repository not in ("/lab/model", "/google-bert/bert-base-uncased"):
            return self.answer(404, b"", {"X-Error-Code": "RepoNotFound"})
        if commit not in hub.commits:
            return self.answer(404, b"", {"X-Error-Code": "RevisionNotFound"})
        folder = hub.commits[commit]
        if is_listing:
            files = [{"rfilename": file.relative_to(folder).as_posix()} for file in folder.rglob("*.*")]
            return self.answer(
                200, json.dumps({"id": repository[1:], "sha": commit, "siblings": files}).encode(), {}
            )
        if not (folder / name).is_file():
            return self.answer(404, b"", {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})
        body = (folder / name).read_bytes()
        self.answer(200, body, {"X-Repo-Commit": commit, "ETag": hashlib.sha256(body).hexdigest()})

    do_HEAD = do_GET

    def answer(self, status, body, headers):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(len(body))}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(own_copy, tmp_path, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.hub = SimpleNamespace(main=OLD, commits={OLD: own_copy("bert")}, requests=[], busy=[])
    address = f"http://127.0.0.1:{server.server_port}"
    monkeypatch.setattr(constants, "ENDPOINT", address)
    monkeypatch.setattr(
        constants, "HUGGINGFACE_CO_URL_TEMPLATE", address + "/{repo_id}/resolve/{revision}/{filename}"
    )
    monkeypatch.setattr(huggingface_hub.hf_api.api, "endpoint", address)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server.hub
    server.shutdown()
    server.server_close()


def again(model, **options):
    settings = ModelSettings(id="lab/model")
    return resolve_model(
        settings, Path(), seed=0, known_revision=model.revision, known_details=model.details, **options
    )


def run(model):
    with load(model, device="cpu") as encoder:
        return vectors(encoder, WORD)


def test_only_loading_downloads_weights_and_only_one_format(hub, tiny):
    folder = hub.commits[OLD]
    read_at_once = ("config.json", "tokenizer.json")
    needed = sum(file.stat().st_size for file in folder.iterdir() if file.name not in read_at_once)
    (folder / "pytorch_model.bin").write_bytes(b"the same weights again")
    model = resolved("lab/model")
    assert (model.id, model.revision, model.download_bytes()) == ("lab/model", OLD, needed)
    assert not any(method == "GET" and "safetensors" in path for method, path in hub.requests)
    assert_close(run(model), encode(tiny("bert"), WORD))
    assert model.download_bytes() == 0
    assert not any(path.endswith(".bin") for _, path in hub.requests)


def test_a_pinned_model_stays_when_the_hub_moves_on(hub, tiny, tmp_path):
    old = resolved("lab/model")
    hub.commits[NEW], hub.main = build("bert", tmp_path / "retrained", seed=1), NEW
    assert_close(run(old), encode(tiny("bert"), WORD))
    assert again(old).revision == NEW
    assert again(old).identity(WORD) != old.identity(WORD)
    hub.requests.clear()
    assert again(old, prefer_known=True) == old
    assert resolved("lab/model", revision=OLD).identity(WORD) == old.identity(WORD)
    assert hub.requests == []


def test_offline_the_cache_answers_and_then_the_record(hub, tmp_path, monkeypatch):
    model = resolved("lab/model")
    expected = run(model)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert resolved("lab/model") == model
    assert_close(run(model), expected)
    shutil.rmtree(tmp_path / "cache")
    assert again(model) == model
    assert model.download_bytes() is None
    for attempt in (lambda: run(model), lambda: resolved("lab/model")):
        with pytest.raises(ModelError, match=r"not in the cache.*HF_HUB_OFFLINE"):
            attempt()


@pytest.fixture
def no_waiting(monkeypatch):
    monkeypatch.setattr("huggingface_hub.utils._http.time.sleep", lambda seconds: None)


@pytest.mark.parametrize("asked", ["main/config.json", "/api/", "model.safetensors", "tokenizer.json"])
def test_a_busy_hub_is_asked_again(hub, tiny, no_waiting, asked):
    hub.busy = [asked] * 2
    assert_close(run(resolved("lab/model")), encode(tiny("bert"), WORD))
    assert hub.busy == []


@pytest.mark.parametrize("asked", ["main/config.json", "/api/", "model.safetensors"])
def test_a_hub_that_stays_busy_is_named_as_the_cause(hub, no_waiting, asked):
    hub.busy = [asked] * 100
    with pytest.raises(ModelError, match=r"hub is busy.*429"):
        run(resolved("lab/model"))


def test_shards_are_those_that_the_index_names(hub, tiny):
    folder = hub.commits[OLD]
    (folder / "model.safetensors").unlink()
    transformers.AutoModel.from_pretrained(tiny("bert")).save_pretrained(folder, max_shard_size="50KB")
    index = folder / "model.safetensors.index.json"
    index.write_text(index.read_text().replace("model-0", "model.safetensors-0"))  # as Qwen3.5 names them
    for shard in list(folder.glob("model-0*")):
        last = shard.rename(folder / shard.name.replace("model-0", "model.safetensors-0"))
    (folder / "model-00001-of-00009.safetensors").write_text("left over from another save")
    for source in ("lab/model", folder):
        assert_close(encode(source, WORD), encode(tiny("bert"), WORD))
    assert not any("00009" in path for _, path in hub.requests)
    last.unlink()
    with pytest.raises(ModelError, match=f"lacks {last.name}"):
        encode(folder, WORD)


def test_a_sentence_models_modules_are_fetched_and_recorded(hub, tmp_path, monkeypatch):
    folder = add_sentence_modules(hub.commits[OLD], {"pooling_mode": "max"}, dense=32)
    model = resolved("lab/model")
    assert_close(run(model), encode(folder, WORD))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert resolved("lab/model") == model
    shutil.rmtree(tmp_path / "cache")
    assert again(model) == model


def test_a_record_of_other_weights_is_not_used(hub):
    model = resolved("lab/model")
    hub.commits[NEW], hub.main = hub.commits[OLD], NEW
    details = model.details | {"weights": "lab/other"}
    options = {"known_revision": OLD, "known_details": details, "prefer_known": True}
    assert resolve_model(ModelSettings(id="lab/model"), Path(), seed=0, **options).revision == NEW


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [
        ({"source": "lab/gated"}, r"lab/gated is gated.*hf auth login"),
        ({"source": "lab/absent"}, r"lab/absent is neither.*spelling"),
        ({"source": "lab/model", "revision": "v9"}, "no such revision"),
        ({"source": "LXMRET"}, "built-in names are.*'LXMERT'.*'Qwen'"),
    ],
)
def test_a_model_that_cannot_be_had_names_the_remedy(hub, settings, remedy):
    with pytest.raises(ModelError, match=remedy):
        resolved(**settings)


def test_the_papers_choices_come_with_the_name_and_not_with_the_hub_id(hub):
    by_name, by_id = resolved("BERT"), resolved("google-bert/bert-base-uncased")
    assert (by_name.dtype, by_name.settings.lone_word_pooling) == ("bfloat16", "all")
    assert (by_id.dtype, by_id.settings.lone_word_pooling) == ("float32", None)
    assert by_name.listed_weights
    assert not resolved("BERT", revision=OLD).listed_weights
    assert not resolved("BERT", weights="lab/model").listed_weights


def test_visualbert_borrows_berts_tokenizer(hub, tiny, own_copy):
    folder = own_copy("visual_bert")
    for path in folder.glob("tokenizer*"):
        path.unlink()
    assert resolved(folder).details["tokenizer_revision"] == OLD
    assert_close(encode(folder, WORD), encode(tiny("visual_bert"), WORD))
