"""The one file format: a NumPy archive of named arrays with a JSON header. No pickle."""

import io
import json
import os
import re
import uuid
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from isl_envs.arrays import Array

FORMAT_VERSION = 1

PathLike = str | os.PathLike[str]


class DamagedFile(ValueError):
    """A file that is cut short, corrupt, or not one of ours."""


def pack(header: Mapping[str, Any], arrays: Mapping[str, Array]) -> bytes:
    header = {"format": FORMAT_VERSION, "arrays": list(arrays), **header}
    text = json.dumps(header, default=lambda value: value.tolist())
    contents: dict[str, Any] = {"header": np.frombuffer(text.encode(), np.uint8), **arrays}
    buffer = io.BytesIO()
    # NumPy's own compression is several times slower, for little gain.
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in contents.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
    return buffer.getvalue()


def read(path: PathLike) -> tuple[dict[str, Any], dict[str, Array]]:
    """Return a file's header and arrays. The archive's checksums reveal damage."""
    contents = io.BytesIO(Path(path).read_bytes())
    try:
        with np.lib.npyio.NpzFile(contents, allow_pickle=False) as archive:
            header = json.loads(archive["header"].tobytes())
            # The archive's own list has no checksum, and damage there would hide an array.
            arrays = {name: archive[name] for name in header.pop("arrays", archive.files)}
            arrays.pop("header", None)
        version = header.pop("format")
    except (
        zipfile.BadZipFile, zlib.error, AttributeError, EOFError, KeyError, MemoryError,
        OSError, RuntimeError, SyntaxError, ValueError,
    ) as error:  # fmt: skip
        raise DamagedFile(f"{path} is damaged, or isl-envs did not write it ({error}).") from error
    check_version(path, version)
    return header, arrays


def check_version(path: PathLike, version: object) -> None:
    if version != FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version}, and this release of isl-envs reads "
            f"version {FORMAT_VERSION}. Upgrade isl-envs."
        )


def write_atomically(path: PathLike, contents: bytes) -> None:
    """Write all or nothing: an interruption or a full disk leaves the old file as it was."""
    path = Path(path)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            file.write(contents)
            file.flush()
            os.fsync(file.fileno())  # or a power cut could leave the new name on an empty file
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def plain_name(name: str) -> str:
    """A file name that is safe on any system."""
    plain = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:60] or "unnamed"
    return f"{plain}-" if re.fullmatch(r"aux|con|nul|prn|(com|lpt)\d", plain) else plain  # Windows


def as_text(cell: str) -> str:
    """Keep a spreadsheet from running a CSV cell such as "=1+1" as a formula."""
    harmless = re.fullmatch(r"[-+=@]|[-+][\d.]+", cell)
    return f"'{cell}" if cell.lstrip().startswith(tuple("=+-@")) and not harmless else cell
