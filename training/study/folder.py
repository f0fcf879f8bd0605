"""A study's folder: where its files lie, and who may write to it."""

import json
import platform
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any

import filelock

from isl_envs import storage
from isl_envs.training.records import Case
from isl_envs.training.study import config
from isl_envs.training.study.config import Study

_PACKAGES = (
    "isl-envs", "numpy", "numba", "scipy", "scikit-learn", "gymnasium", "pettingzoo", "cma",
    "stable-baselines3", "torch",
)  # fmt: skip


class Folder:
    def __init__(self, path: storage.PathLike) -> None:
        self.path = Path(path)
        self.config = self.path / "config.toml"
        self.summary = self.path / "summary.csv"
        self.report = self.path / "report.html"
        self._about = self.path / "about.json"

    def run_file(self, case: Case, run: int) -> Path:
        return self.path / "runs" / slug(case.problem) / slug(case.variant) / f"{run}.npz"

    def model_file(self, case: Case, run: int) -> Path:
        return self.path / "models" / slug(case.problem) / slug(case.variant) / f"{run}.npz"

    @property
    def runs(self) -> int:
        """The runs of each case in the study that it holds, if any."""
        return self.study().runs if self.config.exists() and self._about.exists() else 0

    def study(self) -> Study:
        self.about()
        return config.read(self.config)

    def about(self) -> dict[str, Any]:
        """The format version, package versions, inputs, and what was skipped or failed."""
        if not (self._about.is_file() and self.config.is_file()):
            raise ValueError(f"{self.path} is not a study's folder: `isl run` makes one.")
        try:
            about: dict[str, Any] = json.loads(self._about.read_bytes())
            version = about["format"]
        except (ValueError, KeyError, TypeError) as error:
            raise storage.DamagedFile(f"{self._about} is damaged ({error!r}).") from error
        storage.check_version(self._about, version)
        return about

    def note(self, **entries: Any) -> None:
        self._write_about(self.about() | entries)

    @contextmanager
    def claimed(self, study: Study, inputs: dict[str, str]) -> Iterator[None]:
        """Hold the folder for `study`. One that holds anything else is refused, untouched."""
        self._refuse_others(study, inputs)
        self.path.mkdir(parents=True, exist_ok=True)
        with self.locked():
            self._refuse_others(study, inputs)  # another process may have come first
            for leftover in self.path.rglob(".*.partial"):
                leftover.unlink()
            fresh: dict[str, Any] = {"format": storage.FORMAT_VERSION, "versions": []}
            about = self.about() if self.config.exists() else fresh
            if (versions := _versions()) not in about["versions"]:
                about["versions"].append(versions)
            self._write_about(about | {"inputs": about.get("inputs", {}) | inputs})
            storage.write_atomically(self.config, study.to_toml().encode())
            yield

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system drops this lock when its process dies, so a killed study leaves none."""
        try:
            lock = filelock.FileLock(self.path / ".lock").acquire(blocking=False)
        except filelock.Timeout:
            raise ValueError(f"Another process is at work in {self.path}.") from None
        with lock:
            yield

    def _write_about(self, about: dict[str, Any]) -> None:
        storage.write_atomically(self._about, json.dumps(about, indent=2).encode())

    def _refuse_others(self, study: Study, inputs: dict[str, str]) -> None:
        if self.config.exists() and self._about.exists():
            difference = _difference(self.study(), study)
            for name, digest in self.about().get("inputs", {}).items():
                if inputs.get(name, digest) != digest:
                    difference = difference or f"{name} has changed"
            if difference:
                raise ValueError(
                    f"{self.path} holds a different study ({difference}). Choose another --out."
                )
        elif self.path.exists() and not all(map(_from_a_cut_start, self.path.iterdir())):
            raise ValueError(f"{self.path} holds other files. Choose a new or empty --out.")


def slug(name: str) -> str:
    """A plain name that differs for different names."""
    safe = storage.plain_name(name)
    return safe if safe == name else f"{safe}_{zlib.crc32(name.encode()):08x}"


def _from_a_cut_start(path: Path) -> bool:
    if path.name == "about.json":
        return path.read_bytes().startswith(b'{\n  "format":')
    return path.name.startswith(".")


def _difference(old: Study, new: Study) -> str:
    """The first difference that bears on results. Titles, references and run counts may change."""
    if old.seed != new.seed:
        return f"its seed is {old.seed}, not {new.seed}"
    before, after = ({f"{c.problem} / {c.variant}": c for c in s.cases} for s in (old, new))
    for name in sorted(before.keys() ^ after.keys()):
        return f"it {'has' if name in before else 'lacks'} {name}"
    for name in before:
        was, now = _settings(before[name]), _settings(after[name])
        for key in was | now:
            if was.get(key) != now.get(key):
                return f"{key} of {name} is {was.get(key)!r:.40}, not {now.get(key)!r:.40}"
    return ""


def _settings(case: Case) -> dict[str, Any]:
    tables = {"env": case.env, "learner": case.learner, "schedule": case.schedule}
    flat = {f"{name}.{key}": v for name, table in tables.items() for key, v in table.items()}
    return flat | {"rounds": case.rounds}


def _versions() -> dict[str, str]:
    found = [package for name in _PACKAGES for package in metadata.distributions(name=name)]
    return {"python": platform.python_version()} | {p.name: p.version for p in found}
