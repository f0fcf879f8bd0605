import os
import subprocess
import sys

import pytest

HEADER = "from isl_envs.jit import kernel\n"
CALL = "from edited.outer import outer; print(outer(1), outer(0.5), len(outer.stats.cache_hits))"


@pytest.fixture
def package(tmp_path):
    """A kernel that calls one in another file, and a way to run it with some factor there."""
    (folder := tmp_path / "edited").mkdir()
    (folder / "outer.py").write_text(
        f"{HEADER}from .inner import inner\n@kernel\ndef outer(x): return inner(x)"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"}

    def start(factor, code=CALL):
        (folder / "inner.py").write_text(f"{HEADER}@kernel\ndef inner(x): return {factor} * x")
        options = {"cwd": tmp_path, "env": environment, "text": True, "stdout": subprocess.PIPE}
        return lambda code=code: subprocess.Popen([sys.executable, "-c", code], **options)

    return start


def printed(process):
    return process.communicate()[0].split()


def test_an_edit_in_another_file_is_noticed_even_after_a_failed_write(package):
    assert printed(package(2)()) == ["2", "1.0", "0"]
    assert printed(package(2)()) == ["2", "1.0", "2"]
    full_disk = "import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (4096, 4096)); "
    assert printed(package(4)(full_disk + CALL)) == ["4", "2.0", "0"]
    assert printed(package(4)()) == ["4", "2.0", "0"]


def test_two_writers_and_damaged_files_leave_the_right_code(package, tmp_path):
    start = package(2)
    writers = [start(f"from edited.outer import outer; outer({x})") for x in (1, 0.5)]
    assert [writer.wait() for writer in writers] == [0, 0]
    assert printed(start()) == ["2", "1.0", "2"]
    files = sorted(tmp_path.rglob("*.nbc"))
    assert len(files) == 4
    for path in files[::2]:
        path.write_bytes(b"")
    for path in files[1::2]:
        path.write_bytes(path.read_bytes()[:999] + bytes(64) + path.read_bytes()[999 + 64 :])
    assert printed(start()) == ["2", "1.0", "0"]


def test_code_that_was_edited_after_it_was_imported_is_not_cached_as_the_new_code(package):
    edit = "import edited.inner as i, time; time.sleep(0.02); "
    edit += "s = open(i.__file__).read(); open(i.__file__, 'w').write(s.replace('2', '4')); "
    assert printed(package(2)(edit + CALL))[0] == "2"
    assert printed(package(4)())[0] == "4"
