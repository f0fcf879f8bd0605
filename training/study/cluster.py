"""Running a study's tasks on a Dask cluster, whose workers share no files with us."""

import dataclasses
import hashlib
import itertools
import sys
import sysconfig
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import cache
from importlib import import_module, metadata
from pathlib import Path
from typing import Any, Self

from isl_envs import checks
from isl_envs.training.records import Case
from isl_envs.training.study import inputs
from isl_envs.training.study.tasks import Outcome, Task, execute

_IN_FLIGHT = 4096


class Cluster:
    """A connection to a scheduler, by its address or through the caller's own client."""

    def __init__(self, cluster: Any) -> None:
        self._dask = checks.require("distributed", "cluster", "Running on a cluster")
        if not isinstance(cluster, str | self._dask.Client):
            raise checks.WrongType(f"cluster must be an address or a Dask Client, not {cluster!r}.")
        self._target, self._exits = cluster, ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as exits:
            self._client: Any = self._target
            if isinstance(self._target, str):
                client = self._dask.Client(self._target, timeout=15, set_as_default=False)
                self._client = exits.enter_context(client)
            for worker, theirs in self._client.run(release, on_error="return").items():
                _require_release(release(), theirs, worker)
            self._exits = exits.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._exits.close()

    def map(
        self, tasks: Iterable[Task], cases: list[Case]
    ) -> Iterator[tuple[Task, Outcome | None]]:
        """Yield each task with its outcome. Dask moves a lost worker's tasks to the others."""
        files, waiting = self._upload(cases), iter(tasks)
        running: dict[Any, Task] = {}
        finished = self._dask.as_completed(loop=self._client.loop)
        self._exits.callback(lambda: running and self._client.cancel(list(running)))
        while True:
            for task in itertools.islice(waiting, _IN_FLIGHT - len(running)):
                future = self._client.submit(_execute_there, task, release(), files, pure=False)
                running[future] = task
                finished.add(future)
            if not running:
                return
            future = next(finished)
            try:
                outcome = future.result()
            except self._dask.KilledWorker:  # it has killed several workers in turn
                outcome = None
            yield running.pop(future), outcome

    def _upload(self, cases: list[Case]) -> dict[str, str]:
        """Send the user's data files and local modules to every worker, later ones included."""
        for name in inputs.named_code(cases):
            module = sys.modules[name.partition(":")[0]]
            path = Path(getattr(module, "__file__", None) or sysconfig.get_path("stdlib"))
            installed = [sysconfig.get_path(kind) for kind in ("stdlib", "purelib", "platlib")]
            if path.stem == module.__name__ and not any(map(path.is_relative_to, installed)):
                self._client.register_plugin(self._dask.UploadFile(str(path)), name=path.name)
        files = {}
        with tempfile.TemporaryDirectory() as folder:
            for name in inputs.named_files(cases):
                contents = Path(name).read_bytes()
                files[name] = f"{hashlib.sha256(contents).hexdigest()[:16]}-{Path(name).name}"
                (copy := Path(folder, files[name])).write_bytes(contents)
                plugin = self._dask.UploadFile(str(copy), load=False)
                self._client.register_plugin(plugin, name=copy.name)
        return files


@cache
def release() -> str:
    """The version with a digest of the source, as two checkouts can share a version number."""
    digest = hashlib.sha256()
    for part in ("", ".grid", ".optimization", ".pruning", ".agents", ".training"):
        folder = Path(str(import_module(f"isl_envs{part}").__file__)).parent
        paths = folder.rglob("*.py") if part else folder.glob("*.py")
        for source in sorted(path.read_text("utf-8") for path in paths):
            digest.update(source.encode())
    return f"{metadata.version('isl-envs')}+{digest.hexdigest()[:12]}"


def _require_release(ours: str, theirs: object, worker: str) -> None:
    if theirs != ours:
        found = f"isl-envs {theirs}" if isinstance(theirs, str) else f"no isl-envs ({theirs!r})"
        raise ValueError(f"The worker {worker} has {found}; the study needs {ours}.")


def _execute_there(task: Task, caller: str, files: dict[str, str]) -> Outcome:
    worker = import_module("distributed").get_worker()
    _require_release(caller, release(), worker.address)  # it may have joined after the start
    env = {
        key: str(Path(worker.local_directory, files[v])) if isinstance(v, str) and v in files else v
        for key, v in task.case.env.items()
    }
    return execute(dataclasses.replace(task, case=dataclasses.replace(task.case, env=env)))
