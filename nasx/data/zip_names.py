"""The names of a zip's entries. Windows writes them in a code page that the file does not state."""

import json
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import quote

from nasx.common.files import MB
from nasx.data.folders import normal

# The first wins a tie: UTF-8, which macOS does not declare, the format's own, and those of Windows.
_ENCODINGS = (
    *("utf-8", "cp437", "gb18030", "cp950", "cp932", "cp949", "cp850", "cp852", "cp866", "cp857"),
    *("cp737", "cp775", "cp862", "cp720", "cp874", "cp1258", "cp1251", "cp1252"),
)
_TEXT_SUFFIXES = (".json", ".xml", ".csv", ".tsv", ".txt", ".yaml", ".yml", ".data")
_TEXT_BYTES = 20 * MB  # of the labels, in which the names are looked for
_SAMPLE = 20  # names that are looked for
_IS_UTF8 = 0x800


def entry_names(archive: zipfile.ZipFile) -> list[str]:
    """A name for each entry, with forward slashes."""
    entries = archive.infolist()
    raw = list(map(_undecoded, entries))
    encoding = _encoding([name for name in raw if name], archive)
    names = (
        name.decode(encoding) if name else entry.filename
        for entry, name in zip(entries, raw, strict=True)
    )
    return [name.replace("\\", "/") for name in names]


def _undecoded(entry: zipfile.ZipInfo) -> bytes | None:
    """The bytes of a name whose encoding matters and is not stated."""
    # zipfile replaces the name if an extra field gives it in Unicode.
    is_replaced = entry.filename.replace("\\", "/") != entry.orig_filename.replace("\\", "/")
    if entry.flag_bits & _IS_UTF8 or is_replaced or entry.filename.isascii():
        return None
    return entry.orig_filename.encode("cp437")


def _encoding(names: list[bytes], archive: zipfile.ZipFile) -> str:
    """The one in which the labels name the most files. Many GBK names are also valid UTF-8."""
    if not names:
        return _ENCODINGS[0]
    joined = b"/".join(names)
    text = b"".join(_label_texts(archive)).decode(errors="ignore").lower()
    mentions = {}
    for encoding in _ENCODINGS:
        with suppress(UnicodeDecodeError):
            parts = normal(joined.decode(encoding)).replace("\\", "/").split("/")
            stems = sorted({part.partition(".")[0] or part for part in parts if not part.isascii()})
            sample = stems[:: len(stems) // _SAMPLE + 1]
            mentions[encoding] = sum(_is_mentioned(stem, text) for stem in sample)
    return max(mentions, key=mentions.__getitem__)


def _label_texts(archive: zipfile.ZipFile) -> Iterator[bytes]:
    """The largest first, since those are the files that list many images."""
    left = _TEXT_BYTES
    for entry in sorted(archive.infolist(), key=lambda entry: -entry.file_size):
        if left > 0 and entry.filename.lower().endswith(_TEXT_SUFFIXES):
            with archive.open(entry) as file:
                yield (text := file.read(left))
            left -= len(text)


def _is_mentioned(name: str, text: str) -> bool:
    spellings = name, json.dumps(name)[1:-1], quote(name)
    return not name.isascii() and any(spelling.lower() in text for spelling in spellings)
