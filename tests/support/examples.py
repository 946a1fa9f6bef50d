"""The examples in docs/extending.md, as they stand there."""

import re
from pathlib import Path

_PAGE = (Path(__file__).parents[2] / "docs/extending.md").read_text()
PARTS, CALLBACK, LOADING = re.findall(r"```python\n(.*?)```", _PAGE, re.DOTALL)
(SPACE,) = re.findall(r"```yaml\n(.*?)```", _PAGE, re.DOTALL)


def run(code):
    """As a script, whose classes no worker can import."""
    names = {"__name__": "__main__"}
    exec(code, names)
    return names
