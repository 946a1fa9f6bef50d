"""A dataset in a .zip file, which is unpacked into the cache."""

import shutil
import zipfile
import zlib
from pathlib import Path, PurePosixPath

from filelock import FileLock

from nasx.common.errors import NasxError
from nasx.common.files import LFS_POINTER, MB, cache_folder, digest, is_lfs_pointer
from nasx.data.index_cache import stamp

MAX_BYTES, MAX_FILES = 100_000 * MB, 2_000_000
# Past a small size, nothing with photographs in it packs this well.
MAX_RATIO, _SMALL_BYTES = 100, 100 * MB


def unpacked(archive: str) -> str:
    """The folder of its files. It is made once, and again whenever the archive changes."""
    home = cache_folder("archives") / digest(archive)
    folder = home / stamp([archive])
    with FileLock(home.with_suffix(".lock")):
        if not folder.is_dir():
            shutil.rmtree(home, ignore_errors=True)
            scratch = home / "unpacking"
            try:
                _unpack(archive, scratch)
                scratch.rename(folder)
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
    return str(folder)


def _unpack(archive: str, folder: Path) -> None:
    folder.mkdir(parents=True)
    try:
        with zipfile.ZipFile(archive) as opened:
            entries = [entry for entry in opened.infolist() if not _name(entry).endswith("/")]
            _check(archive, entries, shutil.disk_usage(folder).free)
            for entry in entries:
                # A link is written as a plain file, so no later entry can pass through it.
                path = folder / _name(entry)
                path.parent.mkdir(parents=True, exist_ok=True)
                with opened.open(entry) as source, path.open("wb") as target:
                    shutil.copyfileobj(source, target)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        with open(archive, "rb") as file:
            cause = LFS_POINTER if is_lfs_pointer(file.read(100)) else error
        raise NasxError(f"{archive} cannot be unpacked: {cause}.") from error


def _name(entry: zipfile.ZipInfo) -> str:
    """macOS writes UTF-8 without saying so, and some Windows tools write backslashes."""
    is_marked = entry.flag_bits & 0x800
    name = entry.filename if is_marked else entry.filename.encode("cp437").decode(errors="replace")
    return (entry.filename if "\ufffd" in name else name).replace("\\", "/")


def _check(archive: str, entries: list[zipfile.ZipInfo], free_bytes: int) -> None:
    """zipfile never gives more of an entry than its stated size, so the sum is a true limit."""
    size = sum(entry.file_size for entry in entries)
    most = min(max(MAX_RATIO * Path(archive).stat().st_size, _SMALL_BYTES), MAX_BYTES)
    if size > most or len(entries) > MAX_FILES:
        raise NasxError(
            f"{archive} holds {size / MB:,.0f} MB in {len(entries):,} files, past the limit of "
            f"{most / MB:,.0f} MB and {MAX_FILES:,} files. If you trust it, unpack it yourself."
        )
    if size > free_bytes / 2:
        raise NasxError(
            f"{archive} would take over half of the cache's free disk. Unpack it yourself, or set "
            "NASX_CACHE to a folder on a larger disk."
        )
    for entry in entries:
        path = PurePosixPath(_name(entry))
        if path.is_absolute() or ".." in path.parts or not path.parts:
            raise NasxError(f"{archive} has the entry '{path}', which would leave its folder.")
        if entry.flag_bits & 1:
            raise NasxError(f"{archive} needs a password. Unpack it yourself.")
