import os
from pathlib import Path

import pytest

from tests.support.needs import need


@pytest.fixture(scope="session")
def peer_files():
    """What tests/support/write_peer_files.py wrote."""
    folder = Path(os.environ.get("NASX_TEST_PEER_FILES", "nowhere")).absolute()
    need((folder / "done").exists(), "NASX_TEST_PEER_FILES does not name the peers' files.")
    return folder
