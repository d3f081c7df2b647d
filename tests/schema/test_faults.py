import resource
import subprocess
import sys

import pytest

from alignbase.compute.models.base import Encoder
from alignbase.compute.sources import extraction
from tests.lab import ITEMS

pytestmark = pytest.mark.slow


def test_killed_runs_validate_and_resume_to_the_same_digest(request):
    command = [sys.executable, "-m", "benchmarks.kill_runs", "--kills", "3"]
    done = subprocess.run(command, cwd=request.config.rootpath, capture_output=True, text=True, check=False)
    assert done.stdout.count(": 1 kills, all validated") == 3, done.stderr


@pytest.mark.parametrize(("limit", "message"), [(300, "The run stopped"), (1_000_000, "which is unchanged")])
def test_a_run_out_of_disk_leaves_earlier_results_whole_and_resumes(lab, limit, message, monkeypatch):
    """The small limit stops an artifact, and the large one the commit."""
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # Python 3.11 would keep the files that are cut short.
    before = lab.files()
    lab.add_model("third")
    process = lab.start(
        "run", "study.toml", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    )
    output = process.communicate()[0]
    assert (process.returncode, message in output, "Traceback" in output) == (1, True, False), output
    assert lab.files().items() >= before.items()
    assert not list(lab.folder.rglob(".tmp-*"))
    assert "stored as run 4" in lab.run().stderr


def test_an_interrupted_extraction_goes_on_from_its_last_part(lab, finished_with_model, monkeypatch):
    lab.add_bert()
    encode, seen = Encoder.encode, []

    def interrupted_once(self, stimuli, advance):
        seen.append([stimulus.text for stimulus in stimuli])
        if len(seen) == 3:
            raise KeyboardInterrupt
        return encode(self, stimuli, advance)

    monkeypatch.setattr(extraction, "TEXTS_PER_PART", 4)
    monkeypatch.setattr(Encoder, "encode", interrupted_once)
    lab.run(status=1)
    lab.run()
    assert seen[3] == seen[2]
    assert sum(map(len, seen)) == 2 * len(ITEMS) + 4
    assert lab.rows("diff", finished_with_model.warehouse.path, "--tolerance", "1e-6") == []
    assert not list(lab.warehouse.artifacts.glob("partial/*"))


def test_a_damaged_receipt_is_not_believed(lab):
    before = lab.digest()
    receipts = sorted(lab.warehouse.artifacts.glob("jobs/*/*.json"))
    receipts[0].write_bytes(receipts[1].read_bytes())
    receipts[1].write_text(receipts[1].read_text().replace('"seconds": ', '"seconds": 1'))
    receipts[2].write_bytes(b"")
    assert "3 jobs computed" in lab.run().stderr
    assert lab.digest() == before
