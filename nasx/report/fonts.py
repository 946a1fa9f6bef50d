"""Fonts for names in any script, and stand-ins for those that no font on this machine can draw."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import matplotlib
from matplotlib.ft2font import FT2Font

from nasx.common.progress import Progress

if TYPE_CHECKING:
    from matplotlib.artist import Artist

USUAL_FONT = str(Path(matplotlib.get_data_path()) / "fonts" / "ttf" / "DejaVuSans.ttf")
# Only a font of placeholders has a glyph for this code, which Unicode leaves unassigned.
_UNASSIGNED = 0x378


@cache
def font_of(letter: str) -> str | None:
    """The file of a font that has this letter: the usual one, or else one of this machine's."""
    if _has_glyph(USUAL_FONT, letter):
        return USUAL_FONT
    return next((file for file in _installed_fonts() if _has_glyph(file, letter)), None)


def can_draw(text: str) -> bool:
    """Whether there is a font for each of its letters."""
    return all(letter.isspace() or font_of(letter) for letter in text)


def legible(text: str) -> str:
    """Text with each letter's code in place of the empty box that it would be drawn as."""
    return "".join(letter if can_draw(letter) else ascii(letter)[1:-1] for letter in text)


def class_captions(classes: Sequence[str], length: int | None = None) -> list[str]:
    """What pictures call each class, in about `length` letters. No two are alike.

    A class goes by its number if its name cannot be drawn.
    """
    captions = [
        _shortened(name, length) if can_draw(name) else f"class {label}"
        for label, name in enumerate(classes)
    ]
    uses = Counter(captions)
    return [
        caption if uses[caption] == 1 else f"{caption} ({label})"
        for label, caption in enumerate(captions)
    ]


def note_numbered_classes(classes: Sequence[str], progress: Progress) -> None:
    """Give the key to the classes that go by their numbers, if there are any."""
    keys = [f"class {label} is {name}" for label, name in enumerate(classes) if not can_draw(name)]
    if not keys:
        return
    progress.note(
        f"No font here has the letters of some class names, so in the pictures {', '.join(keys)}. "
        "To see the names, install a font that has them, such as Noto Sans CJK for Chinese."
    )


def make_legible(artist: "Artist") -> None:
    """Give each text in a figure, or in a part of one, the fonts that its letters need."""
    from matplotlib.text import Text

    for text in artist.findobj(Text):
        content = legible(text.get_text())
        text.set_text(content)
        files = sorted({font_of(letter) or USUAL_FONT for letter in content} - {USUAL_FONT})
        if files:
            text.set_fontfamily([*text.get_fontfamily(), *map(_family_of, files)])


def _shortened(name: str, length: int | None) -> str:
    return name if length is None or len(name) <= length else name[: length - 1] + "…"


@cache
def _family_of(file: str) -> str:
    from matplotlib import font_manager

    # matplotlib's own list lacks every font that was installed after its first use.
    font_manager.fontManager.addfont(file)
    return font_manager.get_font(file).family_name


@cache
def _installed_fonts() -> list[str]:
    """The files of this machine's outline fonts. The plainest come first."""
    from matplotlib import font_manager

    ranked = []
    for file in font_manager.findSystemFonts():
        try:
            font = FT2Font(file)
        except (OSError, RuntimeError):
            continue
        if font.scalable and not font.get_char_index(_UNASSIGNED):
            ranked.append((font.style_name != "Regular", "Sans" not in font.family_name, file))
    return [file for *_, file in sorted(ranked)]


def _has_glyph(file: str, letter: str) -> bool:
    return ord(letter) in _letters_of(file)


@cache
def _letters_of(file: str) -> frozenset[int]:
    return frozenset(FT2Font(file).get_charmap())
