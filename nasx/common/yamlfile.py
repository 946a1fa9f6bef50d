"""YAML as people type it: slips that would change its meaning are errors."""

from pathlib import Path
from typing import Any

import yaml

from nasx.common.errors import NasxError
from nasx.common.files import MB, read_bytes, write_bytes

MAX_BYTES = 1 * MB
MAX_VALUES = 200_000


def read_yaml(path: str | Path, *, as_text: bool = False) -> dict[Any, Any]:
    """The file's top-level map. `as_text` keeps scalars as typed: `no` and `010` stay names."""
    try:
        loader = (yaml.BaseLoader if as_text else yaml.SafeLoader)(read_bytes(path, MAX_BYTES))
        root = loader.get_single_node()
        if not isinstance(root, yaml.MappingNode):
            raise NasxError(f"{path} must hold lines of the form 'key: value'.")
        _check_nodes(root, path)
        document: dict[Any, Any] = loader.construct_document(root)
    except yaml.reader.ReaderError as error:
        raise NasxError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        cause = " ".join(filter(None, [error.context, error.problem]))
        if "'\\t'" in cause:
            cause = "it has a tab, and YAML takes only spaces"
        elif error.problem_mark and ":\xa0" in (error.problem_mark.buffer or ""):
            cause = "a colon is followed by a no-break space; type an ordinary one"
        elif "double-quoted" in cause and "escape" in cause:
            cause = "a backslash inside double quotes is an escape; use / or single quotes"
        raise NasxError(f"{path}{line} is not valid YAML: {cause}.") from error
    except (RecursionError, ValueError) as error:
        raise NasxError(f"{path} is not valid YAML: {error}.") from error
    return document


def _check_nodes(root: yaml.Node, path: str | Path) -> None:
    pending, seen = [root], 0
    while pending:
        node = pending.pop()
        if isinstance(node, yaml.ScalarNode):
            continue
        seen += len(node.value)
        if seen > MAX_VALUES:
            raise NasxError(f"{path} expands past the limit of {MAX_VALUES:,} values.")
        if isinstance(node, yaml.SequenceNode):
            pending += node.value
            continue
        keys = set()
        for key, value in node.value:
            where = f"{path}, line {key.start_mark.line + 1}"
            if not isinstance(key, yaml.ScalarNode):
                raise NasxError(f"{where}: a key must be a plain word.")
            if "\xa0" in key.value:
                raise NasxError(f"{where} has a no-break space. Type ordinary spaces instead.")
            if key.value in keys:
                raise NasxError(f"{where}: '{key.value}' is given twice. Keep one.")
            keys.add(key.value)
            pending.append(value)


def yaml_bytes(value: object) -> bytes:
    """A value as the content of a YAML file, with its keys in their own order."""
    return yaml.safe_dump(value, sort_keys=False, allow_unicode=True).encode()


def write_yaml(path: Path, value: object) -> None:
    """Write a value as YAML, whole or not at all."""
    write_bytes(path, yaml_bytes(value))
