"""What the benchmarks have in common."""

import os
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
NASX = [sys.executable, "-m", "nasx"]
# The benchmarks borrow the tests' dataset writers and their sshd.
sys.path.insert(0, str(ROOT))


def dataset(name):
    folder = Path(os.environ.get("NASX_TEST_DATA", ROOT.parent / "shared")) / "data" / name
    if not folder.exists():
        sys.exit(f"{folder} is missing. Set NASX_TEST_DATA; see docs/benchmarks.md.")
    return folder.resolve()
