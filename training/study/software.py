"""Which isl-envs, and which libraries, this process runs."""

import hashlib
import importlib.util
import platform
import sys
from collections.abc import Iterable
from functools import cache
from importlib import metadata
from pathlib import Path

_PACKAGES = {
    "isl_envs": "isl-envs", "numpy": "numpy", "numba": "numba", "scipy": "scipy",
    "pandas": "pandas", "sklearn": "scikit-learn", "gymnasium": "gymnasium",
    "pettingzoo": "pettingzoo", "cma": "cma", "stable_baselines3": "stable-baselines3",
    "sb3_contrib": "sb3-contrib", "torch": "torch",
}  # fmt: skip
"""Those that bear on results, by the name under which they are imported."""


def is_ours(module: str) -> bool:
    """Whether a module is part of Python, of isl-envs or of a library that it stands on."""
    top = module.partition(".")[0]
    return top in _PACKAGES or top in sys.stdlib_module_names


@cache
def folders() -> tuple[Path, ...]:
    specs = (importlib.util.find_spec(f"isl_envs{part}") for part in ("", ".agents", ".training"))
    return tuple(Path(str(spec.origin)).resolve().parent for spec in specs if spec)


def release() -> str:
    """The version with a digest of the source, as two checkouts can share a version number."""
    paths = {path.resolve() for folder in folders() for path in folder.rglob("*.py")}
    sources = sorted(path.read_text("utf-8") for path in paths if path.parent.name != "configs")
    digest = hashlib.sha256("".join(sources).encode()).hexdigest()
    return f"{_version('isl-envs')}+{digest[:12]}"


def versions(libraries: Iterable[str] = ()) -> dict[str, str]:
    """The versions of Python, of isl-envs, of its libraries and of these further ones."""
    names = dict.fromkeys([*_PACKAGES.values(), *(name for name in libraries if not is_ours(name))])
    found = {name: _version(name) for name in names if _version(name)}
    return {"python": platform.python_version()} | found | {"isl-envs": _loaded(len(sys.modules))}


@cache
def _loaded(modules: int) -> str:
    """The release that runs, looked at again whenever an import may have brought in an edit."""
    first, now = first_release(), release()
    return now if now == first else f"{first}, edited to {now}"


first_release = cache(release)


@cache
def _version(name: str) -> str:
    return next((package.version for package in metadata.distributions(name=name)), "")
