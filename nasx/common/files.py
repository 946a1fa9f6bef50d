"""Reading users' files within limits, and writing ours whole or not at all."""

import hashlib
import json
import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import platformdirs
from filelock import FileLock, Timeout

from nasx.common.errors import NasxError

MB = 1_000_000
MAX_JSON_BYTES = 4000 * MB
SCRATCH = "." + "[0-9a-f]" * 32 + "*"  # the names of files that are still being written


LFS_POINTER = "it is a Git LFS pointer, and not the file itself; run git lfs pull"


def is_lfs_pointer(start: bytes) -> bool:
    """From a file's first bytes. A clone without Git LFS has such text in place of large files."""
    return start.startswith(b"version https://git-lfs")


def read_bytes(path: str | Path, limit_bytes: int) -> bytes:
    """A whole file. One that is larger than the limit is refused unread."""
    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            if size > limit_bytes:
                raise NasxError(
                    f"{path} is {size / MB:,.0f} MB, past the limit of {limit_bytes / MB:,.0f} MB "
                    "for such a file. Check that it is the file you mean."
                )
            return file.read(size)
    except OSError as error:
        raise NasxError(f"Cannot read {path}: {error.strerror}.") from error


def read_text(path: str | Path, limit_bytes: int) -> str:
    """A whole UTF-8 file, without its BOM if it has one."""
    try:
        return read_bytes(path, limit_bytes).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise NasxError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error


def read_json(path: str | Path, hook: Callable[[dict[str, Any]], Any] | None = None) -> Any:
    """A JSON file's value. `hook` may change each object as it is read."""
    try:
        return json.loads(read_bytes(path, MAX_JSON_BYTES), object_hook=hook)
    except UnicodeDecodeError as error:
        raise NasxError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error
    except (ValueError, RecursionError) as error:
        raise NasxError(f"{path} is not valid JSON: {error}.") from error


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put `path` into an error of the system's. That of a full disk names no file by itself."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, os.strerror(error.errno), str(path)) from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path that takes the place of `path` if the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        with naming(path):
            yield scratch
            # Without this, a power cut could leave the new name on an empty file.
            with scratch.open("rb") as file:
                os.fsync(file.fileno())
            scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def exclusively(lock: Path, busy: str) -> Iterator[None]:
    """Hold `lock`, or raise `busy` at once. The lock ends with its process."""
    lock.parent.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(lock).acquire(blocking=False)
    except Timeout:
        raise NasxError(busy) from None
    with held:
        yield


def write_bytes(path: Path, data: bytes) -> None:
    """Write a file whole or not at all. It replaces whatever is there."""
    with replacing(path) as scratch:
        scratch.write_bytes(data)


def write_text(path: Path, text: str) -> None:
    """As `write_bytes`, in UTF-8."""
    write_bytes(path, text.encode())


def json_bytes(value: object, indent: int | None = 1) -> bytes:
    """A value as the content of a JSON file."""
    return (json.dumps(value, indent=indent) + "\n").encode()


def cache_folder(name: str) -> Path:
    """A folder for things that can be made again. NASX_CACHE moves it."""
    root = Path(os.environ.get("NASX_CACHE") or platformdirs.user_cache_dir("nasx"))
    # Private, because it holds copies of the user's images.
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    (root / name).mkdir(mode=0o700, exist_ok=True)
    return root / name


def digest(*parts: object) -> str:
    """A short stable name for bytes and JSON values."""
    total = hashlib.sha256()
    for part in parts:
        total.update(part if isinstance(part, bytes) else json.dumps(part, sort_keys=True).encode())
    return total.hexdigest()[:20]


def file_digest(path: Path) -> str:
    """The `digest` of a file's bytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:20]
