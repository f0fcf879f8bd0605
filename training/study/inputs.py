"""The user's own files and functions that a study names."""

import hashlib
import inspect
import sys
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from isl_envs.training.families import names
from isl_envs.training.records import Case


def named_code(cases: Iterable[Case]) -> set[str]:
    tables = [table for case in cases for table in (case.env, case.learner, case.schedule)]
    return {name for table in tables for name in names.code_in(table).values()}


def named_files(cases: Iterable[Case]) -> set[str]:
    values = [case.env.get("data") for case in cases]
    return {value for value in values if isinstance(value, str) and Path(value).is_file()}


def beside(folder: Path, cases: list[Case]) -> list[Case]:
    """Let code and data that are not in the working directory lie beside the study's file."""
    if named_code(cases) and str(folder.resolve()) not in sys.path:
        sys.path.append(str(folder.resolve()))

    def located(case: Case) -> Case:
        data = str(case.env.get("data", ""))
        if Path(data).is_file() or not (folder / data).is_file():
            return case
        return replace(case, env=case.env | {"data": str(folder / data)})

    return list(map(located, cases))


def fingerprints(cases: list[Case]) -> dict[str, str]:
    """Digests by which a study notices that an input has changed since its first runs."""
    contents = {name: Path(name).read_bytes() for name in named_files(cases)}
    contents |= {name: _source(name).encode() for name in named_code(cases)}
    return {name: hashlib.sha256(contents[name]).hexdigest()[:16] for name in sorted(contents)}


def _source(name: str) -> str:
    try:
        return inspect.getsource(names.import_named(name))
    except (OSError, TypeError):  # compiled code, or an object
        return ""
