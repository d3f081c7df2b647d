"""A researcher's folder with a small made-up study, and the command line run in it."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import chdir, contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from click.testing import CliRunner
from scipy.spatial.distance import pdist

from alignbase.cli import main
from alignbase.hashing import hash_file
from alignbase.schema.initialize import prepare
from alignbase.schema.warehouse import Warehouse
from tests.tiny_models import build

ITEMS = ["art", "bed", "cat", "dog", "egg", "fan", "gun", "hat", "ink", "jar", "key", "law", "map", "net"]
STUDY = """\
name = "small"

[inference]
permutations = 200
bootstrap = 100

[[targets]]
name = "IT"
condition = "picture"
rdms = "brain/p*.npy"
items = "items.txt"

[models.good]
embeddings = "good.npy"
items = "items.txt"
inputs = ["word"]
counterpart = "poor"

[models.poor]
embeddings = "poor.npy"
items = "items.txt"
inputs = ["word"]
"""
COMMAND = [sys.executable, "-m", "alignbase"]
_TRUTH = np.random.default_rng(0).normal(size=(len(ITEMS), 6))


def noisy(noise, seed):
    """A layer, or a participant's responses, for each amount of noise."""
    random = np.random.default_rng(seed)
    return np.stack([_TRUTH + amount * random.normal(size=_TRUTH.shape) for amount in noise])


@cache
def _new_warehouse():
    """Creating one is half of a small study's time. Any other form of `run` still does it."""
    with TemporaryDirectory() as folder:
        prepare(warehouse := Warehouse(Path(folder) / "warehouse.duckdb"))
        return warehouse.path.read_bytes()


class Lab:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.warehouse = Warehouse(self.folder / "warehouse.duckdb")

    @classmethod
    def create(cls, folder):
        lab = cls(folder)
        (lab.folder / "brain").mkdir(parents=True)
        lab.write("items.txt", "\n".join(ITEMS))
        lab.write("study.toml", STUDY)
        lab.save("good.npy", noisy([2, 0.2, 1], seed=1))
        lab.save("poor.npy", noisy([3, 4], seed=2))
        for number, responses in enumerate(noisy([0.5] * 4, seed=3), 1):
            lab.save(f"brain/p{number}.npy", pdist(responses, "cosine"))
        return lab

    def copy(self, folder):
        return Lab(shutil.copytree(self.folder, folder, symlinks=True))

    def write(self, name, text):
        (self.folder / name).write_text(text, encoding="utf-8")

    def save(self, name, array):
        np.save(self.folder / name, array)

    def load(self, name):
        return np.load(self.folder / name)

    def edit(self, old, new, name="study.toml"):
        text = (self.folder / name).read_text(encoding="utf-8")
        assert old in text
        self.write(name, text.replace(old, new, 1))

    def extend(self, text):
        self.write("study.toml", (self.folder / "study.toml").read_text(encoding="utf-8") + "\n" + text)

    def add_model(self, name, seed=9, noise=(1, 2)):
        self.save(f"extra{seed}.npy", noisy(noise, seed))
        table = f"[models.{json.dumps(name)}]"
        self.extend(f'{table}\nembeddings = "extra{seed}.npy"\nitems = "items.txt"\ninputs = ["word"]\n')

    def add_bert(self):
        """A tiny model with random weights, on the words alone and in sentences."""
        build("bert", self.folder / "bert")
        self.write("sentences.csv", "item,text,word\n" + "".join(f"{w},the {w} was in,{w}\n" for w in ITEMS))
        self.extend('[inputs.word]\nfile = "items.txt"\n[inputs.sentence]\nfile = "sentences.csv"')
        self.extend('[models.BERT]\nid = "bert"')

    def __call__(self, *arguments, status=0, stdin=None):
        if arguments == ("run", "study.toml") and status == 0 and not self.warehouse.path.exists():
            self.warehouse.path.write_bytes(_new_warehouse())
        with chdir(self.folder):
            result = CliRunner().invoke(main, list(map(str, arguments)), input=stdin, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    def run(self, *arguments, status=0):
        return self("run", "study.toml", *arguments, status=status)

    def fails(self, *arguments):
        """The message of a command that must fail."""
        return self(*arguments, status=1).stderr

    def rows(self, *arguments, status=0):
        return json.loads(self(*arguments, "--format", "json", status=status).stdout)

    def sql(self, statement):
        with self.warehouse.read() as connection:
            return connection.execute(statement).fetchall()

    def change(self, statement):
        with self.warehouse.write() as connection:
            connection.execute(statement)

    def digest(self):
        return self("digest").stdout

    def start(self, *arguments, **options):
        """The command in a process of its own."""
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen([*COMMAND, *arguments], cwd=self.folder, **pipes | options)

    def shell(self, *command):
        return subprocess.run(command, cwd=self.folder, check=True, capture_output=True, text=True).stdout

    @contextmanager
    def holding_a_write_lock(self, statement="SELECT 1"):
        """Another DuckDB client that has the file open for writing, and is killed at the end."""
        script = (
            "import duckdb, sys; c = duckdb.connect(sys.argv[1]); c.execute(sys.argv[2]); print(); input()"
        )
        command = [sys.executable, "-uc", script, self.warehouse.path, statement]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as client:
            client.stdout.readline()
            try:
                yield
            finally:
                client.kill()

    def files(self):
        """The hash of the database and of every artifact."""
        paths = [self.warehouse.path, *self.warehouse.artifacts.rglob("*")]
        return {os.path.relpath(path, self.folder): hash_file(path) for path in paths if path.is_file()}
