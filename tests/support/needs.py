import os

import pytest


def need(present, reason):
    """Skip on a user's machine; in CI, where everything is installed, fail."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
