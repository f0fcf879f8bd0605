"""The user's code and data that a case names, read once when a study starts.

Every run gets this copy and imports it afresh. So neither an edit, nor a module that an earlier
study imported, nor state that an earlier run left in a module can reach a run.
"""

import ast
import hashlib
import importlib.abc
import importlib.util
import sys
import sysconfig
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from importlib.machinery import ModuleSpec, PathFinder
from itertools import accumulate
from pathlib import Path
from typing import Any

from isl_envs.training.families import names
from isl_envs.training.records import Case
from isl_envs.training.study import objects, software

DATA = "the data"


@dataclass(frozen=True)
class Sources:
    folders: tuple[str, ...]
    """Where code and data are sought: beside the study's file, then in the working directory."""
    modules: dict[str, tuple[str, bytes]] = field(default_factory=dict)
    """The path and source of the named modules, and of all that they import from beside them."""
    libraries: tuple[str, ...] = ()
    """The installed packages that those import."""
    pickled: bytes = b""
    """What exists in the caller's process alone, such as a notebook's function."""
    data: bytes | None = None
    digests: dict[str, str] = field(default_factory=dict)

    @contextmanager
    def loaded(self, case: Case) -> Iterator[Case]:
        """Serve imports from this copy, and yield the case with its data in a file of its own."""
        with _importable(self):
            if self.data is None:
                yield case
                return
            with tempfile.TemporaryDirectory() as folder:
                (copy := Path(folder, Path(case.env["data"]).name)).write_bytes(self.data)
                yield replace(case, env=case.env | {"data": str(copy)})


def named_code(case: Case) -> set[str]:
    """The `module:attribute` of each setting that has one. An id may name a module too."""
    tables = case.env, case.learner, case.schedule
    named = {name for table in tables for name in names.code_in(table).values()}
    return named | ({case.env["id"]} if ":" in str(case.env["id"]) else set())


def located(case: Case, folders: Iterable[str]) -> Case:
    """Give a data file its full path."""
    for path in (Path(folder, str(case.env.get("data", ""))) for folder in folders):
        with suppress(OSError, ValueError):  # a name that no file could have
            if path.is_file():
                return replace(case, env=case.env | {"data": str(path)})
    return case


def collect(cases: Iterable[Case], folders: tuple[str, ...]) -> dict[str, Sources]:
    """Each located case's sources, by its name. Nothing is imported."""
    importlib.invalidate_caches()
    found: dict[str, Sources] = {}
    shared: dict[str, Sources] = {}
    for case in cases:
        key = repr((sorted(named_code(case)), case.env["id"], case.env.get("data")))
        found[case.name] = shared[key] = shared.get(key) or _read(case, folders)
    return found


def digest(contents: bytes) -> str:
    return hashlib.sha256(contents).hexdigest()[:16]


def is_installed(path: str) -> bool:
    """Whether a file is Python's, a library's or ours, and so not the user's."""
    place = Path(path).resolve()
    roots = Path(sysconfig.get_path("stdlib")).resolve(), *software.folders()
    in_site = not {"site-packages", "dist-packages"}.isdisjoint(place.parts)
    return in_site or any(map(place.is_relative_to, roots))


def _read(case: Case, folders: tuple[str, ...]) -> Sources:
    search = [*folders, *(str(Path(entry).resolve()) for entry in sys.path)]
    specs = objects.registrations(str(case.env["id"]))
    named = named_code(case) | {s.entry_point for s in specs.values() if type(s.entry_point) is str}
    wanted = sorted({name.partition(":")[0] for name in named} - {"__main__"})
    modules, libraries = _closure(wanted, search)

    values = {}
    for module, _, attribute in (name.partition(":") for name in sorted(named)):
        has_file = module in modules or module.partition(".")[0] in libraries
        if module in sys.modules and not has_file:
            name = f"{module}:{attribute.partition('.')[0]}"
            values[name] = names.import_named(name)
    pickled, digests = b"", {}
    if values or specs:
        pickled, identity, referred = objects.pack(values, specs)
        digests[" or ".join(values) or "the registration of env.id"] = digest(identity)
        modules, libraries = _closure(wanted + referred, search)
    digests |= {f"the module {name}": digest(_code(text)) for name, (_, text) in modules.items()}

    path = Path(str(case.env.get("data", "")))
    data = path.read_bytes() if path.is_absolute() and path.is_file() else None
    if data is not None:
        digests[DATA] = digest(data)
    return Sources(folders, modules, tuple(sorted(libraries)), pickled, data, digests)


def _closure(named: list[str], search: list[str]) -> tuple[dict[str, tuple[str, bytes]], set[str]]:
    """Follow import statements, those inside functions too, through the user's own modules."""
    modules: dict[str, tuple[str, bytes]] = {}
    wanted, libraries, packages, seen = named.copy(), set(), {"": search}, set()
    for name in (name for full in wanted for name in accumulate(full.split("."), "{}.{}".format)):
        parent, _, last = name.rpartition(".")
        if name in seen or parent not in packages:
            continue
        seen.add(name)
        if software.is_ours(name):
            libraries.add(name)
        elif spec := PathFinder.find_spec(last, packages[parent]) or _elsewhere(name):
            places = list(spec.submodule_search_locations or ())
            path = spec.origin or str(Path(places[0], "__init__.py"))
            if is_installed(path) or not path.endswith(".py"):
                libraries.add(name)
                continue
            modules[name] = path, Path(path).read_bytes() if spec.origin else b""
            packages |= {name: places} if places else {}
            wanted += _imports(modules[name][1], name if places else parent)
    return modules, libraries


def _elsewhere(name: str) -> ModuleSpec | None:
    """A package that is off the path, as an editable install is."""
    with suppress(ValueError):
        spec = None if "." in name else importlib.util.find_spec(name)
        return spec if spec and spec.origin and Path(spec.origin).is_file() else None
    return None


def _imports(source: bytes, package: str) -> Iterator[str]:
    with suppress(SyntaxError, ValueError, ImportError):  # importing it will say what is wrong
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (item.name for item in node.names)
            elif isinstance(node, ast.ImportFrom):
                relative = "." * node.level + (node.module or "")
                parent = importlib.util.resolve_name(relative, package)
                yield from (f"{parent}.{item.name}" for item in node.names)


def _code(source: bytes) -> bytes:
    """A module without its comments and layout, which change no result."""
    try:
        return ast.unparse(ast.parse(source)).encode()
    except (SyntaxError, ValueError, RecursionError):
        return source


class _Importer(importlib.abc.MetaPathFinder, importlib.abc.SourceLoader):  # type: ignore[misc]
    def __init__(self, modules: dict[str, tuple[str, bytes]]) -> None:
        self._paths = {name: path for name, (path, _) in modules.items()}
        self._sources = dict(modules.values())

    def find_spec(self, fullname: str, *_: Any, **__: Any) -> ModuleSpec | None:
        return importlib.util.spec_from_loader(fullname, self) if fullname in self._paths else None

    def get_filename(self, fullname: str) -> str:
        return self._paths[fullname]

    def get_data(self, path: str) -> bytes:
        return self._sources[path] if path in self._sources else Path(path).read_bytes()


@contextmanager
def _importable(sources: Sources) -> Iterator[None]:
    """Put the sources in place of any modules of the same names, and then put those back."""
    before, path, importer = dict(sys.modules), sys.path.copy(), _Importer(sources.modules)
    for name in [name for name in before if name.partition(".")[0] in sources.modules]:
        del sys.modules[name]
    sys.meta_path.insert(0, importer)
    sys.path += sources.folders  # for imports that no statement shows
    warnings.filterwarnings("ignore", ".*Overriding environment")  # each run imports afresh
    try:
        if sources.pickled:
            objects.unpack(sources.pickled)
        yield
    finally:
        sys.meta_path.remove(importer)
        sys.path[:] = path
        for name in sys.modules.keys() - before.keys():
            file = getattr(sys.modules[name], "__file__", None) or ""
            if file.endswith(".py") and not software.is_ours(name) and not is_installed(file):
                del sys.modules[name]
        sys.modules.update(before)
