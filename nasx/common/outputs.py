"""Writing among the user's files, where nasx replaces only what it can tell is its own.

Each file that nasx writes there gets a receipt of the same name in the hidden folder `.nasx` beside
it. The receipt lists the digests of what nasx wrote, so a file that the user has edited is theirs.
"""

import itertools
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from nasx.common.errors import NasxError
from nasx.common.files import file_digest, naming, replacing

RECEIPTS = ".nasx"


def is_own(path: Path) -> bool:
    """Whether `path` is a file that nasx wrote and that nobody has changed since."""
    return has_receipt(path) and _digest_of(path) in _receipt_for(path).read_bytes().split()


def has_receipt(path: Path) -> bool:
    """Whether `path` is a file that nasx wrote, even if it has been edited since."""
    return path.is_file() and _receipt_for(path).is_file()


def may_write(path: Path) -> bool:
    """Whether writing to `path` would lose nothing of the user's."""
    if not path.exists():
        return True
    return is_own(path) or (path.is_file() and path.stat().st_size == 0)


def check_writable(paths: Iterable[Path]) -> None:
    """Refuse before any work is done if one of these paths holds something of the user's."""
    for path in paths:
        if not may_write(path):
            raise NasxError(
                f"{path} exists, and nasx did not write it or it has been edited since. Move or "
                "delete it, or write somewhere else."
            )


def writable_name(folder: Path, stem: str, ending: str) -> Path:
    """STEM + ENDING, or STEM-2 + ENDING and so on if the user has a file of that name."""
    numbered = (folder / f"{stem}-{number}{ending}" for number in itertools.count(2))
    paths = itertools.chain([folder / f"{stem}{ending}"], numbered)
    return next(path for path in paths if may_write(path))


@contextmanager
def writing_output(path: Path) -> Iterator[Path]:
    """A scratch path that becomes `path`, with a receipt, if the block ends without an error."""
    check_writable([path])
    with replacing(path) as scratch:
        yield scratch
        # The receipt comes first, so that a kill cannot leave a file of ours without one.
        _add_receipt(path, _digest_of(scratch))


def write_output(path: Path, content: str | bytes) -> None:
    """Write a whole file, with a receipt. Text is written as UTF-8."""
    with writing_output(path) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)


def write_together(files: dict[Path, bytes], obsolete: Iterable[Path] = ()) -> None:
    """Write files that only work together, and remove those of nasx's that they make `obsolete`.

    The first is the one that the others describe. All are written aside before any is replaced,
    and the first is gone for the moment in between, so it never stands beside the wrong others.
    """
    with ExitStack() as renames:
        # The stack renames them in the opposite order.
        for path, content in files.items():
            scratch = renames.enter_context(writing_output(path))
            with naming(path):
                scratch.write_bytes(content)
        next(iter(files)).unlink(missing_ok=True)
        for path in obsolete:
            remove_output(path)


def remove_output(path: Path) -> None:
    """Delete a file if it is nasx's own."""
    if is_own(path):
        path.unlink()
        _receipt_for(path).unlink()


def claim(paths: Iterable[Path]) -> None:
    """Give receipts to files that the caller has recognised by their content as nasx's own.

    Receipts are hidden, so they are easily lost when a folder is copied or kept in git.
    """
    for path in paths:
        if path.is_file() and not _receipt_for(path).exists():
            _add_receipt(path, _digest_of(path))


def _receipt_for(path: Path) -> Path:
    return path.parent / RECEIPTS / path.name


def _add_receipt(path: Path, digest: bytes) -> None:
    receipt = _receipt_for(path)
    receipt.parent.mkdir(exist_ok=True)
    with receipt.open("ab") as file:
        file.write(digest + b"\n")


def _digest_of(path: Path) -> bytes:
    return file_digest(path).encode()
