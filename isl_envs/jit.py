"""The one decorator that compiles kernels, and its cache."""

import ast
import contextlib
import hashlib
import pickle
import sys
import time
from collections.abc import Callable
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any, TypeVar, cast, overload

import numba
from numba.core import serialize
from numba.core.caching import FunctionCache

from isl_envs import storage

Function = TypeVar("Function", bound=Callable[..., Any])

_STARTED = time.time()
_CHECKSUM = hashlib.sha256().digest_size


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(**options: Any) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, *, allocates: bool = True, **options: Any) -> Any:
    """Compile on first call, release the GIL, and cache on disk. Other options are Numba's.

    `allocates=False` promises to make no array, which frees views from reference counting.
    """
    if not allocates:
        options["_nrt"] = False

    def compile_lazily(function: Function) -> Function:
        dispatcher: Any = numba.njit(nogil=True, error_model="numpy", **options)(function)
        # With no source to read or no folder to write, a kernel compiles in each process.
        with contextlib.suppress(OSError, RuntimeError):
            if stamp := _stamp(function.__module__):
                # Our only hold on Numba's internals. Should it slip, kernels merely go uncached.
                cached: Any = FunctionCache(function)
                cached._cache_file = _CacheFiles(Path(cached.cache_path), function, stamp)
                dispatcher._cache = cached
        return cast(Function, dispatcher)

    return compile_lazily if function is None else compile_lazily(function)


class _CacheFiles:
    """A file for each compiled signature, named by all that went into it, with a checksum.

    Numba's own index can point to old code after a failed write or with two writers, and it
    misses edits to the kernels that a kernel calls.
    """

    def __init__(self, folder: Path, function: Callable[..., Any], stamp: str) -> None:
        self._folder, self._stamp = folder, stamp
        self._name = f"{function.__module__.rpartition('.')[2]}.{function.__name__}"
        self._line = function.__code__.co_firstlineno

    def load(self, key: object) -> Any:
        with contextlib.suppress(OSError):
            contents = self._path(key).read_bytes()
            if hashlib.sha256(contents[_CHECKSUM:]).digest() == contents[:_CHECKSUM]:
                stored_key, code = pickle.loads(contents[_CHECKSUM:])  # as Numba does
                return code if stored_key == key else None
        return None

    def save(self, key: object, code: object) -> None:
        contents = serialize.dumps((key, code))
        with contextlib.suppress(OSError):  # a full disk must not stop a kernel that has compiled
            storage.write_atomically(self._path(key), hashlib.sha256(contents).digest() + contents)
            for path in self._folder.glob(f"{self._name}-*.nbc"):
                if self._stamp not in path.name:
                    path.unlink()

    def flush(self) -> None:
        """Numba asks for this before it compiles again, which overwrites the files."""

    def _path(self, key: object) -> Path:
        config: Any = numba.config
        build = key, self._line, numba.__version__, sys.version, config.BOUNDSCHECK, config.OPT
        return self._folder / f"{self._name}-{self._stamp}-{_digest(repr(build).encode())}.nbc"


def _stamp(module: str) -> str:
    """A digest of a module's source, and of all that it imports from its own package.

    It is empty if any of that was edited while this process ran, and so may not be what it loaded.
    """
    modules = [module]
    for name in modules:
        modules += [other for other in _own_imports(name) if other not in modules]
    if any(_STARTED < _file(name).stat().st_mtime <= time.time() for name in modules):
        return ""
    return _digest(b"".join(map(_source, sorted(modules))))


@cache
def _own_imports(module: str) -> list[str]:
    names: list[str] = []
    for node in ast.parse(_source(module)).body:
        if isinstance(node, ast.Import):
            names += [item.name for item in node.names]
        elif isinstance(node, ast.ImportFrom):
            relative = "." * node.level + (node.module or "")
            parent = resolve_name(relative, sys.modules[module].__package__)
            names += [parent, *(f"{parent}.{item.name}" for item in node.names)]
    package = module.partition(".")[0] + "."
    return [name for name in names if name.startswith(package) and _file(name).is_file()]


@cache
def _source(module: str) -> bytes:
    return _file(module).read_bytes()


def _file(module: str) -> Path:
    return Path(getattr(sys.modules.get(module), "__file__", None) or "")


def _digest(contents: bytes) -> str:
    return hashlib.sha256(contents).hexdigest()[:16]
