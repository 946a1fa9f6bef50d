"""The parts that users register from their own code. A spec names one as custom.NAME.

A spec holds only that name, so a stored study opens without the code, and never imports it.
"""

import inspect
import re
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

from nasx.common.errors import NasxError, suggest

Role = Literal["backbone", "neck", "head", "loss"]
PREFIX = "custom."

REGISTERED: dict[tuple[Role, str], Callable[..., Any]] = {}


def is_custom(name: str) -> bool:
    """Whether it is the name of a user's part, registered or not."""
    return name.startswith(PREFIX)


def register(role: Role, name: str, part: Callable[..., Any]) -> None:
    """A later part of the same name replaces the earlier, as when a notebook's cell runs again."""
    if not re.fullmatch(r"custom\.\w+", name):
        raise NasxError(f"The name of your {role} must be like 'custom.my_{role}', not '{name}'.")
    if not (inspect.isclass(part) or inspect.isfunction(part) or isinstance(part, partial)):
        raise NasxError(f"Register the {role} '{name}' as a class or a function, not an instance.")
    REGISTERED[role, name] = part


def registered_names(role: Role) -> list[str]:
    """Those in this process."""
    return [name for own_role, name in REGISTERED if own_role == role]


def registered(role: Role, name: str) -> Callable[..., Any]:
    """The user's class or function."""
    if (role, name) not in REGISTERED:
        raise NasxError(
            f"The {role} '{name}' is not registered. Import the code that calls "
            f"nasx.api.register_{role} for it, or start with `nasx --import FILE.py`. "
            f"{suggest(name, registered_names(role))}".strip()
        )
    return REGISTERED[role, name]


def check_name(role: Role, name: str, builtin: list[str]) -> str:
    """For a validator: the name must be a built-in one, or a user's."""
    if name not in builtin and not is_custom(name):
        hint = suggest(name, [*builtin, *registered_names(role)])
        raise ValueError(f"there is no {role} '{name}'. {hint}")
    return name
