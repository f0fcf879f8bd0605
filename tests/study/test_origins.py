"""All runs of a case come from one program and one set of data."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import isl_envs
from isl_envs.training import load_study, run_study

QUICK = {"jobs": 1, "report": False, "quiet": True}
STUDY = 'runs = 2\nenv = { id = "isl/Objective-v0", fun = "%s", bounds = [[0, 0]], budget = 2 }\n'
OBJECTIVE = """
from pathlib import Path
SHIFT = float(Path(__file__).with_name("shift.txt").read_text())
calls = []
def f(x):
    from parts import scale
    calls.append(x)  # which must not outlast a run
    return scale.SCALE * SHIFT + (len(calls) > 9)
"""


@pytest.fixture(autouse=True)
def empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def project(folder, scale):
    files = {"objective.py": OBJECTIVE, "parts/scale.py": f"SCALE = {scale}", "shift.txt": "1"}
    files["s.toml"] = STUDY % "objective:f"
    write({f"{folder}/{name}": text for name, text in files.items()})


def best(study, out="out", **options):
    return run_study(study, out, **QUICK | options).summary["best"].tolist()


def files(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def table(scale):
    x = np.arange(30) % 7
    return "x,y\n" + "".join(f"{a},{scale * (a + np.sin(i))}\n" for i, a in enumerate(x))


def test_each_study_runs_its_own_code_and_leaves_this_process_alone():
    project("a", 1), project("b", 1000), project(".", -5)
    path = sys.path.copy()
    assert best("a/s.toml", "one", runs=12) == [1] * 12
    assert best("b/s.toml", "two", jobs=2) == [1000] * 2
    assert sys.path == path and "objective" not in sys.modules


def test_any_edit_is_named_and_runs_are_discarded_only_on_request():
    project("a", 1)
    best("a/s.toml")
    before = files("out")
    for name, text, cause in (
        ("parts/scale.py", "SCALE = 2", "the module parts.scale has changed"),
        ("shift.txt", "7", "the file shift.txt has changed"),
        ("s.toml", "seed = 1\n" + STUDY % "objective:f", "seed was 0, and is now 1"),
        ("s.toml", STUDY % "objective:f" + "[variants.other]", "the study no longer has it"),
    ):
        project("a", 1), write({f"a/{name}": text})
        with pytest.raises(ValueError, match=f"Objective / default: {cause}"):
            best("a/s.toml", runs=3)
        assert files("out") == before
    project("a", 5)
    assert best("a/s.toml", runs=3, discard_stale=True) == [5] * 3


def test_a_new_variant_a_comment_or_a_move_runs_nothing_again():
    project("a", 1)
    best("a/s.toml")
    written = {path: path.stat().st_mtime_ns for path in Path("out").rglob("*.npz")}
    shutil.move("a", "b")
    variants = "[variants.new]\nlearner.size = 1\n[variants.default]"
    write({"b/s.toml": STUDY % "objective:f" + variants, "b/parts/scale.py": "SCALE = 1  # tidy\n"})
    assert best("b/s.toml") == [1] * 4
    assert written == {path: path.stat().st_mtime_ns for path in written}


def test_edits_during_a_study_reach_no_run():
    edit = "import os\ndef rule(progress):\n    os.system('cp new/* .')\n"
    study = 'runs = 3\nenv = { id = "isl/Pruning-v0", data = "t.csv", hidden = 2 }\nrounds = 2\n'
    write({"mine.py": edit, "t.csv": table(1), "new/t.csv": table(1000), "new/mine.py": "1 / 0"})
    write({"s.toml": study + "schedule.name = 'mine:rule'\nlearner.size = 3"})
    assert run_study("s.toml", "out", **QUICK).summary["test_score"].max() < 10
    write({"mine.py": edit})
    with pytest.raises(ValueError, match="the data has changed"):
        run_study("s.toml", "out", **QUICK)


def test_a_file_that_the_users_code_reads_may_not_change_under_way_but_its_outputs_may():
    simulator = """
import os, pathlib
def f(x):
    os.system("date +%N > output.txt; echo >> count")
    pathlib.Path("output.txt").read_text()
    if os.path.getsize("count") == 3:
        os.system("echo 1000 > level.txt")
    return LEVEL
LEVEL = float(open("level.txt").read())
"""
    write({"sim.py": simulator, "level.txt": "1"})
    write({"s.toml": (STUDY % "sim:f").replace("budget = 2", "budget = 1")})
    with pytest.raises(ValueError, match=r"stopped at run 2 .* the file level.txt has changed"):
        best("s.toml", runs=6)
    assert load_study("out").summary["best"].tolist() == [1, 1]


def test_data_beside_the_study_wins_and_data_by_name_is_watched(monkeypatch):
    study = 'runs = 1\nrounds = 2\nenv = { id = "isl/Pruning-v0", data = "%s", hidden = 2 }'
    write({"a/s.toml": study % "t.csv", "a/t.csv": table(1), "t.csv": table(1000)})
    assert run_study("a/s.toml", "path", **QUICK).summary["test_score"][0] < 10

    monkeypatch.setenv("ISL_DATA_DIR", str(Path("store").absolute()))
    write({"named.toml": study % "servo", "store/servo.csv": table(1)})
    run_study("named.toml", "name", **QUICK)
    write({"store/servo.csv": table(-1)})
    with pytest.raises(ValueError, match="the named table has changed"):
        run_study("named.toml", "name", **QUICK)


def test_a_scripts_own_function_runs_in_workers_and_is_known_in_a_later_session():
    script = """
import sys, tomllib
from isl_envs.training import run_study
class Level:
    names = {"a", "b", "c"}
    value = float(sys.argv[1])
def f(x):
    return Level.value + (f(x) if "d" in Level.names else 0)
results = run_study(tomllib.loads(%r), "out", runs=int(sys.argv[2]), jobs=2, report=False)
print(results.summary["best"].tolist())
""" % (STUDY % "__main__:f")

    def session(*arguments, blank_lines=0):
        write({"script.py": "\n" * blank_lines + script})
        command = [sys.executable, "script.py", *arguments]
        done = subprocess.run(command, capture_output=True, text=True)
        return done.stdout.strip() or done.stderr

    assert session("3", "1") == "[3.0]"
    assert session("3", "2", blank_lines=2) == "[3.0, 3.0]"
    assert "__main__:f has changed" in session("4", "3")


def test_an_upgrade_resumes_unless_it_changes_the_results(monkeypatch):
    package = Path(isl_envs.__file__).parent
    shutil.copytree(package, "new/isl_envs", ignore=shutil.ignore_patterns("__pycache__"))
    write({"s.toml": STUDY % "objective:f", "objective.py": "def f(x): return 1.0"})
    best("s.toml")

    def upgraded(runs, edit):
        with Path("new/isl_envs/training/families/base.py").open("a") as source:
            source.write(edit)
        code = (
            f"import isl_envs.training as t; t.run_study('s.toml', 'out', runs={runs}, **{QUICK})"
        )
        environment = os.environ | {"PYTHONPATH": str(Path("new").absolute())}
        done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
        return done.stderr.decode(), len(load_study("out").summary)

    assert upgraded(3, "HARMLESS = 1\n") == ("", 3)
    printed, runs = upgraded(4, "def thinned(r): return r.history | {'best': r.seconds}\n")
    assert runs == 3
    assert "Objective / default: its runs come out differently" in printed
