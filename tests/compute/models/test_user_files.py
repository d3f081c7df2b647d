"""An edit to any file behind the user's network changes its key, and is what then runs."""

import shutil
import sys
from contextlib import chdir
from importlib.util import spec_from_file_location
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from alignbase.compute.models.fingerprint import fingerprint
from alignbase.compute.models.user_code import UserCode
from alignbase.errors import ModelError

HEADER = "import importlib, importlib.util, os, runpy, sys\nfrom pathlib import Path\n"
LOAD = """\
def load(path):
    spec = importlib.util.spec_from_file_location("loaded", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
"""
# The file that holds VALUE, and the body of a function that gives it.
WAYS = {
    "PYTHONPATH": ("library/lab_act.py", "import lab_act; return lab_act.VALUE"),
    "its package": ("library/lab_nets/act.py", "from lab_nets import act; return act.VALUE"),
    "a namespace": ("library/lab_space/act.py", "import lab_space.act; return lab_space.act.VALUE"),
    "a second import": ("library/lab_act.py", "from lab_nets.through import VALUE; return VALUE"),
    "a registry": (
        "library/lab_nets/act.py",
        "from lab_nets import registry; return registry.get('act').VALUE",
    ),
    "an editable install": ("checkout/__init__.py", "import lab_editable; return lab_editable.VALUE"),
    "sys.path": ("other/lab_far.py", "sys.path.append('../other'); import lab_far; return lab_far.VALUE"),
    "sys.path from the file": (
        "other/code/lab_far/act.py",
        "sys.path.insert(0, os.path.join(os.path.dirname(__file__), '..', 'other', 'code')); "
        "from lab_far.act import VALUE; return VALUE",
    ),
    "the parent on sys.path": (
        "lab_far.py",
        "sys.path.append(str(Path(__file__).parents[1])); import lab_far; return lab_far.VALUE",
    ),
    "a loader": ("study/parts/act.py", "return load(Path(__file__).parent / 'parts' / 'act.py').VALUE"),
    "a folder above": ("other/act.py", "return load(f'{Path(__file__).parent}/../other/act.py').VALUE"),
    "runpy": ("study/parts/act.py", "return runpy.run_path(os.path.join('parts', 'act.py'))['VALUE']"),
    "exec": ("study/act.py", "exec(Path('act.py').read_text(), names := {}); return names['VALUE']"),
}


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.fixture
def project(tmp_path, monkeypatch):
    write(tmp_path / "library/lab_nets/__init__.py", "")
    write(tmp_path / "library/lab_nets/through.py", "from lab_act import VALUE")
    write(
        tmp_path / "library/lab_nets/registry.py",
        "import importlib\ndef get(name): return importlib.import_module(f'lab_nets.{name}')",
    )
    monkeypatch.syspath_prepend(tmp_path / "library")

    def find_spec(name, *_):  # as setuptools finds an editable install
        return (
            spec_from_file_location(name, tmp_path / "checkout/__init__.py")
            if name == "lab_editable"
            else None
        )

    monkeypatch.setattr(sys, "meta_path", [*sys.meta_path, SimpleNamespace(find_spec=find_spec)])
    (tmp_path / "study").mkdir()
    with chdir(tmp_path / "study"):
        yield tmp_path


def write_network(body):
    write(Path("net.py"), f"{HEADER}{LOAD}def make(*arguments):\n    {body}\n")


def key_and_value(*arguments, base=Path()):
    code = UserCode.find({"module": "net.py:make"}, base, arguments)
    with code.imported() as (functions, check):
        value = functions["module"](*arguments)
        check()
    return code.sha256, value


@pytest.mark.parametrize(("file", "body"), WAYS.values(), ids=list(WAYS))
def test_an_edit_changes_the_key_and_the_result(project, file, body):
    write_network(body)
    write(project / file, "VALUE = 1")
    key, value = key_and_value()
    write(project / "library/unrelated.py", "")
    assert (key_and_value(), value) == ((key, 1), 1)
    write(project / file, "VALUE = 2")
    new_key, new_value = key_and_value()
    assert new_key != key and new_value == 2


@pytest.mark.parametrize(("file", "body"), WAYS.values(), ids=list(WAYS))
def test_an_edit_changes_the_fingerprint_of_a_function_that_has_not_run(project, file, body):
    write_network(body)
    exec(Path("net.py").read_text(), names := {"__name__": "net", "__file__": str(project / "study/net.py")})
    write(project / file, "VALUE = 1")
    before = fingerprint(names["make"])
    assert fingerprint(names["make"]) == before
    write(project / file, "VALUE = 2")
    assert fingerprint(names["make"]) != before


def test_a_file_among_the_arguments(project):
    write_network("return load(arguments[0]).VALUE")
    write(Path("act.py"), "VALUE = 1")
    key, _ = key_and_value("act.py")
    write(Path("act.py"), "VALUE = 2")
    assert key_and_value("act.py")[0] != key


def test_swapping_two_files_changes_the_key_and_moving_the_project_does_not(project):
    write_network("import early.act, late.act; return early.act.VALUE - late.act.VALUE")
    write(Path("early/act.py"), "VALUE = 1")
    write(Path("late/act.py"), "VALUE = 2")
    key, value = key_and_value()
    assert key_and_value(base=shutil.copytree(".", project / "moved")) == (key, value)
    write(Path("early/act.py"), "VALUE = 2")
    write(Path("late/act.py"), "VALUE = 1")
    swapped_key, swapped_value = key_and_value()
    assert swapped_key != key and (value, swapped_value) == (-1, 1)


def test_a_module_and_its_preprocessing_in_files_of_one_name(project):
    write(Path("early/act.py"), "VALUE = 1")
    write(Path("late/act.py"), "VALUE = 2")
    code = UserCode.find({"module": "early/act.py:VALUE", "preprocess": "late/act.py:VALUE"}, Path())
    with code.imported() as (functions, _):
        assert functions == {"module": 1, "preprocess": 2}


@pytest.mark.parametrize(
    "body",
    [
        "name = 'lab_act'; return load(f'../library/{name}.py').VALUE",
        "return importlib.import_module('lab_' + 'act').VALUE",
    ],
)
def test_a_computed_name_is_refused_each_time_and_the_remedy_works(project, body):
    write_network(body)
    write(project / "library/lab_act.py", "VALUE = 1")
    for _ in range(2):
        with pytest.raises(ModelError, match=r"lab_act\.py is imported by a computed name"):
            key_and_value()
    write_network(f"'../library/lab_act.py'; {body}")
    assert key_and_value()[1] == 1
    sys.modules.pop("lab_act", None)


def test_what_pip_put_on_the_path_is_no_part_of_the_model(project):
    write(project / "library/lab_nets-1.0.dist-info/RECORD", "lab_nets/__init__.py,,\n")
    write(project / "library/lab_act.py", "VALUE = 1")
    write_network("import lab_nets, lab_act")
    assert {file.name for file in UserCode.find({"module": "net.py:make"}, Path()).hashes} == {
        "net.py",
        "lab_act.py",
    }


class Scaled(torch.nn.Linear):
    def __init__(self, gain):
        super().__init__(2, 2)
        self.gain = gain

    def forward(self, states):
        return self.gain * states @ self.weight


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_the_fingerprint_of_torchscript_has_its_weights_and_attributes():
    script = torch.jit.script(Scaled(2.0))
    found = [fingerprint(script), fingerprint(script)]
    script.weight.data += 1
    found.append(fingerprint(script))
    script.gain = 3.0
    assert found[0] == found[1] and len({*found, fingerprint(script)}) == 3


def test_a_folder_that_another_file_adds_from_the_arguments(project, monkeypatch):
    write_network("import lab_paths; lab_paths.add(*arguments); import lab_far; return lab_far.VALUE")
    write(Path("lab_paths.py"), "import sys\ndef add(folder): sys.path.append(folder)")
    folder = project / "far/away/code"
    for name in ("lab_far", "lab_plots"):  # as a notebook has imported them before
        write(folder / f"{name}.py", "VALUE = 1")
        monkeypatch.setitem(sys.modules, name, SimpleNamespace(__file__=str(folder / f"{name}.py"), VALUE=0))
    key, value = key_and_value(str(folder))
    write(folder / "lab_far.py", "VALUE = 2")
    new_key, new_value = key_and_value(str(folder))
    assert new_key != key and (value, new_value) == (1, 2)
    assert str(folder) not in sys.path
    monkeypatch.syspath_prepend(folder)
    assert key_and_value(str(folder)) == (new_key, 2)


def test_swapping_two_folders_on_sys_path_changes_the_key(project):
    write_network("sys.path += ['early', 'late']; import lab_far; return lab_far.VALUE")
    found = []
    for early, late in ((1, 2), (2, 1)):
        write(Path("early/lab_far.py"), f"VALUE = {early}")
        write(Path("late/lab_far.py"), f"VALUE = {late}")
        found.append(key_and_value())
    keys, values = zip(*found, strict=True)
    assert keys[0] != keys[1] and values == (1, 2)


def test_a_folder_from_the_environment_is_refused_and_the_remedy_works(project, monkeypatch):
    body = "sys.path.append(os.environ['LAB_CODE']); import lab_far; return lab_far.VALUE"
    write_network(body)
    write(project / "other/lab_far.py", "VALUE = 1")
    monkeypatch.setenv("LAB_CODE", str(project / "other"))
    with pytest.raises(ModelError, match=r"lab_far\.py is imported .* from a computed folder"):
        key_and_value()
    write_network(f"'../other'; {body}")
    assert key_and_value()[1] == 1
