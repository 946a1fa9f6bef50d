"""A dataset in a .zip file, which is unpacked into the cache."""

import os
import re
import shutil
import zipfile
import zlib
from pathlib import Path, PurePosixPath

from filelock import FileLock

from nasx.common.errors import NasxError
from nasx.common.files import LFS_POINTER, MB, cache_folder, digest, is_lfs_pointer
from nasx.data.folders import PICTURE_SUFFIXES, Folders
from nasx.data.index_cache import stamp
from nasx.data.sniffing import SUFFIXES
from nasx.data.zip_names import entry_names

MAX_BYTES, MAX_FILES = 100_000 * MB, 2_000_000
# Past a small size, nothing with photographs in it packs this well.
MAX_RATIO, _SMALL_BYTES = 100, 100 * MB
_NAMING = 2  # Raise it when entries get other names, so that archives are unpacked anew.
_ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".rar", ".7z")
_CHECKPOINT = re.compile(r"\.(pt|pth|ckpt)\.tar$")


def unpacked(archive: str) -> str:
    """The folder of its files. It is made once, and again whenever the archive changes."""
    home = cache_folder("archives") / digest(archive)
    folder = home / digest(stamp([archive]), _NAMING)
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


def still_packed(root: str, folders: Folders) -> list[str]:
    """The archives near `root` that seem to hold data which has not been unpacked."""
    archives = folders.files(root, _ARCHIVE_SUFFIXES, depth=2)
    if not archives:
        return []
    folders.seen.update(archives)
    present = {os.path.basename(path) for path in folders.files(root, PICTURE_SUFFIXES + SUFFIXES)}
    return [archive for archive in archives if _holds_more(archive, present)]


def _holds_more(archive: str, present: set[str]) -> bool:
    """Whether most of its files are images or labels whose names are not `present`."""
    try:
        with zipfile.ZipFile(archive) as opened:
            paths = [path for path in opened.namelist() if not path.startswith("__MACOSX")]
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError):
        # Only a zip can be listed cheaply. Others are taken to unpack to a folder of their name.
        folder, name = os.path.split(archive)
        is_unpacked = os.path.isdir(os.path.join(folder, name.partition(".")[0]))
        return not (is_unpacked or _CHECKPOINT.search(name))
    names = [name for path in paths if (name := path.replace("\\", "/").rpartition("/")[2])]
    data = [name for name in names if name.lower().endswith(PICTURE_SUFFIXES + SUFFIXES)]
    return 2 * sum(name not in present for name in data) > len(names)


def _unpack(archive: str, folder: Path) -> None:
    folder.mkdir(parents=True)
    try:
        with zipfile.ZipFile(archive) as opened:
            _check(archive, opened.infolist(), shutil.disk_usage(folder).free)
            for entry, name in zip(opened.infolist(), entry_names(opened), strict=True):
                if name.endswith("/"):
                    continue
                # A link is written as a plain file, so no later entry can pass through it.
                path = folder / _inside(archive, name)
                path.parent.mkdir(parents=True, exist_ok=True)
                with opened.open(entry) as source, path.open("wb") as target:
                    shutil.copyfileobj(source, target)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        with open(archive, "rb") as file:
            cause = LFS_POINTER if is_lfs_pointer(file.read(100)) else error
        raise NasxError(f"{archive} cannot be unpacked: {cause}.") from error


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
    if any(entry.flag_bits & 1 for entry in entries):
        raise NasxError(f"{archive} needs a password. Unpack it yourself.")


def _inside(archive: str, name: str) -> PurePosixPath:
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts or not path.parts:
        raise NasxError(f"{archive} has the entry '{path}', which would leave its folder.")
    return path
