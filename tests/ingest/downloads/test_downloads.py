import hashlib
import io
import random
import tarfile
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from alignbase.errors import DataUnavailableError, InputError
from alignbase.hashing import hash_file
from alignbase.ingest.downloads import archives, transfer
from alignbase.ingest.downloads.public_data import DataSource, Download


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        body = self.server.files.get(self.path)
        if self.server.busy:
            return self.send_error(self.server.busy.pop())
        if body is None:
            return self.send_error(404)
        etag, asked = hashlib.sha256(body).hexdigest(), self.headers.get("Range")
        resumes = asked and self.server.ranges in (
            "careless",
            self.headers["If-Range"] == etag and "honoured",
        )
        start = int(asked[6:-1]) if resumes else 0
        self.server.starts.append(start)
        self.send_response(206 if resumes else 200)
        if self.server.ranges:
            self.send_header("ETag", etag)
        if resumes:
            self.send_header("Content-Range", f"bytes {start}-{len(body) - 1}/{len(body)}")
        self.send_header("Content-Length", str(len(body) - start + self.server.withheld))
        self.end_headers()
        self.wfile.write(body[start:][: self.server.cuts.pop(0) if self.server.cuts else None])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("ALIGNBASE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(transfer, "WAITS", (0, 0))
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests, server.withheld = {}, [], 0
        server.busy, server.cuts, server.starts, server.ranges = [], [], [], None
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def registry(server):
    server.files = {f"/{number}": f"rdm {number}".encode() for number in (1, 2, 10)}
    return [
        Download(f"set/rdms/p{name[1:]}.npy", server.url + name, len(body), hashlib.sha256(body).hexdigest())
        for name, body in server.files.items()
    ]


def tar_of(members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, body in members.items():
            entry = tarfile.TarInfo(name)
            if isinstance(body, str):
                entry.type, entry.linkname, body = tarfile.SYMTYPE, body, b""
            entry.size = len(body)
            tar.addfile(entry, io.BytesIO(body))
    return buffer.getvalue()


def zip_of(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, body in members.items():
            archive.writestr(name, body)
    return buffer.getvalue()


def kept(tmp_path):
    return sorted(
        p.relative_to(tmp_path).as_posix() for p in tmp_path.rglob("*") if p.is_file() and p.suffix != ".lock"
    )


def test_files_download_once_and_state_their_size(server, registry, capsys):
    source = DataSource(None, False, registry=registry)
    assert (source.pending("set/rdms/*.npy"), server.requests) == (registry, [])
    paths = source.fetch("set/rdms/*.npy")
    assert [path.read_text() for path in paths] == ["rdm 1", "rdm 2", "rdm 10"]
    out, err = capsys.readouterr()
    assert (out, err.splitlines()[0]) == ("", "Downloading set/rdms/p1.npy (5 bytes)")
    assert DataSource(None, True, registry=registry).fetch("set/rdms/*.npy") == paths
    assert (source.pending("set"), len(server.requests)) == ([], 3)


def test_a_damaged_cached_file_is_downloaded_again(registry):
    source = DataSource(None, False, registry=registry)
    source.fetch("set/rdms/p1.npy")[0].write_text("rdm X")
    assert source.fetch("set/rdms/p1.npy")[0].read_text() == "rdm 1"


@pytest.mark.parametrize("pattern", ["set/rdms/p2.npy", "set/rdms/*.npy", "set/rdms"])
@pytest.mark.parametrize(
    ("content", "cause"), [("rdm 1", "holds the data of set/rdms/p1.npy"), ("rdm", "SHA-256 differs")]
)
def test_a_file_in_the_data_folder_must_be_the_published_one(registry, tmp_path, pattern, content, cause):
    own = tmp_path / "data/set/rdms/p2.npy"
    own.parent.mkdir(parents=True)
    own.write_text(content)
    source = DataSource(tmp_path / "data", False, registry=registry)
    with pytest.raises(InputError, match=rf"p2\.npy .*{cause}.*remove it"):
        source.fetch(pattern)
    own.unlink()
    assert source.fetch("set/rdms/p2.npy")[0].read_text() == "rdm 2"


def test_a_partly_filled_folder_never_gives_fewer_files(server, registry, tmp_path):
    own = tmp_path / "data/set/rdms/p2.npy"
    own.parent.mkdir(parents=True)
    own.write_text("mine")
    registry[1] = replace(registry[1], sha256=None)
    with pytest.raises(DataUnavailableError, match=r"p1\.npy \(and 1 more\).*--offline"):
        DataSource(tmp_path / "data", True, registry=registry).fetch("set/rdms/*.npy")
    source = DataSource(tmp_path / "data", False, registry=registry)
    assert [path.read_text() for path in source.fetch("set/rdms/*.npy")] == ["rdm 1", "mine", "rdm 10"]
    (folder,) = source.fetch("set/rdms")
    assert sorted(path.read_text() for path in folder.iterdir()) == ["mine", "rdm 1", "rdm 10"]
    assert (server.requests, list(own.parent.iterdir())) == (["/1", "/10"], [own])
    assert DataSource(None, False, registry=registry).fetch("set/rdms/p2.npy")[0].read_text() == "rdm 2"


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("changed", "SHA-256"),
        ("gone", "answered 404"),
        ("cut", "connection to 127.0.0.1"),
        ("down", "connection"),
    ],
)
def test_a_failed_download_says_why_in_a_line_and_keeps_nothing(server, registry, tmp_path, fault, reason):
    server.files["/1"] = {"changed": b"other", "gone": None}.get(fault, server.files["/1"])
    server.withheld = 5 * (fault == "cut")
    if fault == "down":
        server.shutdown()
        server.server_close()
    with pytest.raises(DataUnavailableError, match=rf"\ACannot get [^\n]*{reason}[^\n]*--data DIR[^\n]*\Z"):
        DataSource(None, False, registry=registry).fetch("set/rdms/*.npy")
    assert kept(tmp_path) == []
    assert len(server.requests) == {"cut": 3, "down": 0}.get(fault, 1)


BLOCK = 2**16
LONG = random.Random(0).randbytes(8 * BLOCK)


def fetch_long(server):
    """Without a checksum, so that nothing but the transfer keeps the bytes right."""
    return DataSource(registry=[Download("long", server.url + "/long")]).fetch("long")[0].read_bytes()


def test_a_busy_server_is_asked_again(server):
    server.files["/long"], server.busy = LONG, [429] * 3
    with pytest.raises(DataUnavailableError, match="answered 429"):
        fetch_long(server)
    server.busy = [429, 503]
    assert fetch_long(server) == LONG


@pytest.mark.parametrize(
    ("ranges", "cuts", "starts"),
    [("honoured", 4, [0, 1, 2, 3, 4]), ("ignored", 2, [0, 0, 0]), (None, 2, [0, 0, 0])],
)
def test_a_broken_download_goes_on_where_the_server_allows(server, tmp_path, ranges, cuts, starts):
    server.files["/long"], server.ranges, server.cuts = LONG, ranges, [BLOCK] * cuts
    assert fetch_long(server) == LONG
    assert (server.starts, kept(tmp_path)) == ([start * BLOCK for start in starts], ["cache/long"])


@pytest.mark.parametrize(
    ("ranges", "now", "start"),
    [("honoured", LONG, BLOCK), ("honoured", LONG[::-1], 0), ("careless", LONG[::-1], 0)],
    ids=["same", "changed", "changed, If-Range ignored"],
)
def test_the_next_run_resumes_unless_the_file_has_changed(server, ranges, now, start):
    server.files["/long"], server.ranges, server.cuts = LONG, ranges, [BLOCK, 0, 0]
    with pytest.raises(DataUnavailableError, match="connection"):
        fetch_long(server)
    server.files["/long"] = now
    assert (fetch_long(server), server.starts[-1]) == (now, start)


@pytest.mark.parametrize("pack", [tar_of, zip_of])
def test_only_the_needed_members_are_kept(server, tmp_path, pack):
    server.files["/a"] = pack(
        {"x/P01/a.mat": b"A", "x/P01/b.mat": b"B", "x/P01/._a.mat": b"", "x/c.mat": b"C"}
    )
    registry = [Download(f"set/P01/{name}", server.url + "/a", member=name) for name in ("a.mat", "b.mat")]
    source = DataSource(None, False, registry=registry)
    assert len(source.pending("set/*/*.mat")) == 1
    assert [source.fetch(f"set/*/{name}.mat")[0].read_text() for name in "ab"] == ["A", "B"]
    assert (kept(tmp_path), server.requests) == (["cache/set/P01/a.mat", "cache/set/P01/b.mat"], ["/a"])


@pytest.mark.parametrize("lead", ["", "some/folder/"])
def test_a_folder_of_pictures_is_found_under_any_leading_folder(server, tmp_path, lead):
    server.files["/a"] = zip_of(
        {f"{lead}Art/art_1.jpg": b"1", "__MACOSX/Art/art_1.jpg": b"", "readme.txt": b""}
    )
    source = DataSource(None, False, registry=[Download("set/images", server.url + "/a", member="*/*.jpg")])
    (picture,) = source.fetch("set/images/Art/art_1.jpg")
    assert (source.fetch("set/images"), source.fetch("set/images/*/*")) == ([picture.parents[1]], [picture])
    assert kept(tmp_path) == ["cache/set/images/Art/art_1.jpg"]


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (zip_of({"ok/a.jpg": b"", "../../b.jpg": b""}), "outside the folder"),
        (tar_of({"ok/a.jpg": b"", "ok/../../../b.jpg": b""}), "outside the folder"),
        (tar_of({"ok/a.jpg": "../../elsewhere"}), "holds no"),
        (tar_of({"x/ok/a.jpg": b"1", "y/ok/a.jpg": b"2"}), "twice"),
        (zip_of({"ok/a.jpg": bytes(2000)}), "unpacks to more than"),
        (tar_of({"ok/a.jpg": bytes(900)})[:1000], "unusable"),
        (b"<html>Sign in</html>", "neither a tar nor a zip"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_archive_leaves_nothing(server, tmp_path, monkeypatch, body, reason):
    monkeypatch.setattr(archives, "MAX_ARRAY_BYTES", 1000)
    server.files["/a"] = body
    source = DataSource(None, False, registry=[Download("set/images", server.url + "/a", member="*/*.jpg")])
    with pytest.raises(DataUnavailableError, match=reason):
        source.fetch("set/images")
    assert kept(tmp_path) == []


def test_paths_stay_inside_the_data_folder(tmp_path):
    source = DataSource(tmp_path, True, registry=[], cache=tmp_path / "cache")
    for pattern in ("../x", str(tmp_path / "x")):
        with pytest.raises(InputError, match="inside the data folder"):
            source.fetch(pattern)
    with pytest.raises(DataUnavailableError, match="no known download"):
        source.fetch("other/*.npy")
    with pytest.raises(InputError, match="does not exist"):
        DataSource(tmp_path / "typo", True)


def test_the_registry_has_every_participant(tmp_path):
    source = DataSource(None, True, cache=tmp_path)
    counts = {"pereira/visual/*.npy": 16, "pereira/original/*/*.mat": 16, "images92/images": 92, "glove/*": 1}
    assert {pattern: len(source.pending(pattern)) for pattern in counts} == counts


def test_the_registry_describes_the_real_files(real_data, tmp_path):
    source = DataSource(real_data, True, cache=tmp_path)
    for entry in (entry for entry in source.registry if not entry.member):
        (path,) = source.fetch(entry.path)
        assert (path.stat().st_size, hash_file(path)) == (entry.size, entry.sha256)
    assert source.fetch("images92/images") == [real_data / "images92/images"]
