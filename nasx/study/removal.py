"""Deleting a study, and nothing that the user keeps in its folder."""

import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from nasx.artifacts.trained import CHECKPOINT, HISTORY, LAST, RECORD, SEEN, SPEC
from nasx.common.errors import NasxError
from nasx.common.files import SCRATCH
from nasx.study.folder import Study
from nasx.study.trial_folder import DETAILS, ONNX, TRIAL

_SETTINGS, _LOCK = "settings.yaml", "lock"
_DATABASE = tuple(f"optuna.db{ending}" for ending in ("", "-journal", "-wal", "-shm"))
_RECORDS = (
    "budget.json",
    "search.log",
    "measurements.jsonl",
    "frames.jsonl",
    "seen_by_baselines.npy",
)
_MODEL = (RECORD, SPEC, LAST, SEEN)
# The folders that a study of any format has, as patterns, and the files that nasx writes in each.
_LAYOUT = {
    r"\.": (_SETTINGS, _LOCK, *_RECORDS, *_DATABASE),
    r"samples": ("0.jpg", "1.jpg", "2.jpg", "3.jpg"),
    r"parents": (),
    r"parents/[0-9a-f]{20}": _MODEL,
    r"trials": (),
    r"trials/(0|[1-9][0-9]*)": (
        *_MODEL,
        TRIAL,
        HISTORY,
        CHECKPOINT,
        DETAILS,
        "detections.npz",
    ),
}


def own_bytes(study: Study) -> int:
    """The size of what `remove` would delete."""
    total = 0
    for path in _own_paths(study.folder, study.folder):
        # A running search's scratch files come and go.
        with suppress(FileNotFoundError):
            total += path.stat().st_size
    return total


def remove(study: Study) -> list[Path]:
    """Delete what a search wrote. Returns the files and folders that are left."""
    root = study.folder
    if root.is_symlink():
        raise NasxError(f"{root} is a link. Remove it, or what it leads to, yourself.")
    # Until these go, the folder is still a study, so a removal that is cut short can be repeated.
    last = [root / _SETTINGS, root / _LOCK]
    if set(_own_paths(root, root)) <= set(last):
        # Any program may have a file of that name, so without others it must prove to be ours.
        _check_is_study(study)
    with study.locked():
        kept = list(_foreign_paths(root, root))
        _delete(sorted(_own_paths(root, root), key=last.__contains__))
    if not any(root.iterdir()):
        root.rmdir()
    return kept


def clear_trial(study: Study, number: int) -> None:
    """Delete what a search wrote into this trial's folder."""
    folder = study.trial_folder(number).path
    if folder.is_dir():
        _delete(list(_own_paths(folder, study.folder)))


def _delete(paths: list[Path]) -> None:
    for path in paths:
        if path.is_file():
            path.unlink()
        elif not any(path.iterdir()):
            path.rmdir()


def _check_is_study(study: Study) -> None:
    try:
        study.settings()
    except NasxError as error:
        raise NasxError(
            f"{study.folder} holds nothing that nasx can tell is its own, so nothing was deleted."
        ) from error


def _own_paths(folder: Path, root: Path) -> Iterator[Path]:
    """nasx's files and folders under `folder`, each folder after its contents."""
    for path in sorted(folder.iterdir()):
        if _is_own(path, root):
            if path.is_dir():
                yield from _own_paths(path, root)
            yield path


def _foreign_paths(folder: Path, root: Path) -> Iterator[Path]:
    """All else under `folder`. A folder of the user's stands for its contents."""
    for path in sorted(folder.iterdir()):
        if not _is_own(path, root):
            yield path
        elif path.is_dir():
            yield from _foreign_paths(path, root)


def _is_own(path: Path, root: Path) -> bool:
    if path.is_symlink():
        return False
    if path.is_dir():
        return _names_in(path, root) is not None
    if path.name == ONNX and path.parent.parent == root / "trials":
        # A baseline has this in place of a spec. Beside one, it is the user's export.
        return not path.with_name(SPEC).exists()
    return path.name in (_names_in(path.parent, root) or ()) or fnmatchcase(path.name, SCRATCH)


def _names_in(folder: Path, root: Path) -> tuple[str, ...] | None:
    """None if a study has no such folder."""
    place = folder.relative_to(root).as_posix()
    return next((names for pattern, names in _LAYOUT.items() if re.fullmatch(pattern, place)), None)
