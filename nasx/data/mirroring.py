"""Telling from the class names whether a mirrored object is still of its class."""

import re
import unicodedata
from collections.abc import Sequence

# English first, then German, Dutch, French, Spanish, Portuguese, Italian, Polish and Turkish.
_SIDE_WORDS = """
    left right lh rh starboard portside east west eastbound westbound
    cw ccw clockwise counterclockwise anticlockwise
    links linke linker linkes rechts rechte rechter rechtes gauche droit droite
    izquierda izquierdo derecha derecho esquerda esquerdo direita direito
    sinistra sinistro destra destro lewo prawo sol sağ sola sağa
""".split()  # noqa: SIM905
# These are also found inside a word, as in "turnleft", or in scripts that have no spaces.
_SIDE_PARTS = re.compile(
    r"^left|(?<!c)left$|^right|(?<![bfw])(?<!up)(?<!copy)right$|лев[оаы]|прав[оаы]|[左右좌]|우회전|오른|왼"
)
_NUMBER_WORDS = "zero one two three four five six seven eight nine".split()  # noqa: SIM905
_WORDS = re.compile(r"\d+|[^\W\d_]+")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")


def changed_by_mirror(classes: Sequence[str]) -> list[str]:
    """The names that say that left and right matter: sides, directions, letters and digits.

    It errs towards saying so, because a training without flips loses little.
    """
    sided = [name for name in classes if _names_a_side(name)]
    written = [name for name in classes if _names_a_character(name)]
    # One such name alone, as in "t-shirt" or a single class "0", has no other to be taken for.
    return list(dict.fromkeys(sided + (written if len(written) > 1 else [])))


def _words(name: str) -> list[str]:
    return _WORDS.findall(_HUMP.sub(" ", name).casefold())


def _names_a_side(name: str) -> bool:
    return any(word in _SIDE_WORDS or _SIDE_PARTS.search(word) for word in _words(name))


def _names_a_character(name: str) -> bool:
    return any(
        word.isdecimal() or word in _NUMBER_WORDS or _is_letter(word)
        for word in _words(name) or [name]
    )


def _is_letter(word: str) -> bool:
    """One Chinese character or Korean syllable is a whole word, such as "cat"."""
    return len(word) == 1 and not unicodedata.name(word, "").startswith(("CJK", "HANGUL"))


def describe_flips(classes: Sequence[str], chosen: set[float | None]) -> str | None:
    """What to tell the user where a mirror changes a class. `chosen` are the recipes' flips."""
    names = changed_by_mirror(classes)
    if not names:
        return None
    examples = ", ".join(names[:2])
    if any(chosen):
        return f"the recipe flips images, although a mirror may change classes such as {examples}"
    return f"no left-right flips, because a mirror would change classes such as {examples}"
