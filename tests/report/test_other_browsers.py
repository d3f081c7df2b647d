"""The report's scripts and layout in Firefox and WebKit.

Playwright drives only its own builds of them. So a page on the loopback frames the report, tries it, and
posts what it found.
"""

import json
import os
import queue
import shutil
import signal
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.report.browsing import NAMES_ON_TOP
from tests.report.made_up import AUDIT, STUDY

pytestmark = pytest.mark.slow

TRIAL = f"""<!doctype html><iframe src="/report" style="width: 900px; height: 700px"></iframe><script>
const frame = document.querySelector("iframe");
const pause = () => new Promise((done) => setTimeout(done, 200));
async function attempt(document, getComputedStyle) {{
    const panel = document.querySelector('[data-title="Model against model"]');
    panel.open = true;
    await pause();
    const column = [...panel.querySelectorAll("th")].findIndex((cell) => cell.textContent === "difference");
    panel.querySelectorAll("th button")[column].click();
    const sorted = [...panel.querySelector("tbody").rows].map((row) => +row.cells[column].textContent);
    const names = ({NAMES_ON_TOP})(panel.querySelector(".rows"));
    const images = [...document.querySelectorAll("figure img")];
    const broken = images.filter((image) => !image.naturalWidth).length;
    const options = document.querySelectorAll(".explorer:not([hidden]) [role=option]").length;
    frame.style.width = "360px";
    await pause();
    const overflow = document.documentElement.scrollWidth - document.documentElement.clientWidth;
    return {{ sorted, ...names, images: images.length, broken, options, overflow }};
}}
frame.onload = () => attempt(frame.contentDocument, (cell) => frame.contentWindow.getComputedStyle(cell))
    .catch((error) => ({{ error: String(error) }}))
    .then((found) => fetch("/", {{ method: "POST", body: JSON.stringify(found) }}));
</script>"""


def firefox(folder):
    if program := shutil.which("firefox-esr") or shutil.which("firefox"):
        # Without names to look up, it can reach nothing but the loopback.
        (folder / "user.js").write_text('user_pref("network.dns.disabled", true);')
        return [program, "--headless", "--no-remote", "--profile", folder]
    return None


def webkit(folder):
    program = next(Path("/usr/lib").glob("*/webkit2gtk-*/MiniBrowser"), None)
    return (
        program
        and shutil.which("xvfb-run")
        and ["xvfb-run", "--auto-servernum", program, "--geometry=1100x900"]
    )


@pytest.mark.parametrize("engine", [firefox, webkit])
def test_tables_figures_and_the_explorer_work(engine, warehouse, report, tmp_path):
    if not (command := engine(tmp_path)):
        pytest.skip(f"needs {engine.__name__}: Debian has firefox-esr, and webkit2gtk-driver with xvfb")
    pages = {"/": TRIAL.encode(), "/report": report(warehouse, STUDY, AUDIT).read_bytes()}
    answers = queue.Queue()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.end_headers()
            self.wfile.write(pages.get(self.path, b""))

        def do_POST(self):
            answers.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/"
        environment = os.environ | {"HOME": str(tmp_path)}
        with subprocess.Popen([*command, address], env=environment, start_new_session=True) as browser:
            try:
                found = answers.get(timeout=120)
            finally:
                os.killpg(browser.pid, signal.SIGTERM)
                server.shutdown()
    assert "error" not in found
    assert len(found["sorted"]) > 5 and found["sorted"] == sorted(found["sorted"])
    assert found["scrolled"] > 100 and found["covered"] == []
    assert found["images"] > 10 and found["options"] > 0 and (found["broken"], found["overflow"]) == (0, 0)
