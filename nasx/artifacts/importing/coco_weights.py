"""Getting the COCO weights that a preset starts from."""

import os
from dataclasses import replace
from functools import cache
from pathlib import Path

from nasx.artifacts.imported import ImportedModel
from nasx.artifacts.importing.from_onnx import import_onnx
from nasx.common.errors import NoWeights
from nasx.common.files import MB, cache_folder
from nasx.common.progress import SILENT, Progress
from nasx.spec import coco
from nasx.spec.provenance import provenance_as_json

_TIMEOUT_S = 30
_BAR = 20  # characters


def coco_model(name: str, progress: Progress = SILENT) -> ImportedModel:
    """The weights of this preset, from NASX_WEIGHTS if that is set, or else downloaded once."""
    return _imported(coco_file(name, progress), name)


def coco_file(name: str, progress: Progress = SILENT) -> Path:
    """Raises `NoWeights`, which says what to fetch and where to put it."""
    wanted = coco.COCO_FILES[name]
    address = coco.RELEASE + wanted.name
    folder = os.environ.get("NASX_WEIGHTS")
    if folder:
        file = Path(folder).expanduser() / wanted.name
        if not file.is_file():
            raise NoWeights(
                f"The COCO weights of {name} are not in NASX_WEIGHTS. Fetch {address} and put it "
                f"in {file.parent}."
            )
        return file

    import pooch

    pooch.get_logger().setLevel("ERROR")
    bar = _DownloadBar(wanted, progress)
    downloader = pooch.HTTPDownloader(progressbar=bar, chunk_size=2**16, timeout=_TIMEOUT_S)
    kept = cache_folder("weights")
    try:
        return Path(pooch.retrieve(address, wanted.sha256, wanted.name, kept, None, downloader))
    except (OSError, ValueError) as error:
        # pooch raises ValueError for a wrong checksum.
        cause = "its checksum is wrong" if isinstance(error, ValueError) else type(error).__name__
        raise NoWeights(
            f"The COCO weights of {name} could not be downloaded ({cause}). Fetch {address} on "
            f"another machine, and put it in {kept}, or in a folder that NASX_WEIGHTS names."
        ) from error


@cache
def _imported(file: Path, name: str) -> ImportedModel:
    model = import_onnx(file)
    source = provenance_as_json((coco.COCO_FILES[name].source,))
    return replace(model, facts=model.facts | {"weights_from": source})


class _DownloadBar:
    """A progress bar with the methods that pooch calls."""

    def __init__(self, file: coco.CocoFile, progress: Progress) -> None:
        self._file, self._progress, self._done = file, progress, 0
        self.total = file.size_bytes

    def update(self, more_bytes: int) -> None:
        self._done += more_bytes
        size = self._file.size_bytes
        share = min(self._done / size, 1)
        bar = ("#" * round(share * _BAR)).ljust(_BAR, ".")
        self._progress.status(
            f"Downloading {self._file.name} {bar} {share:.0%} of {size / MB:.0f} MB"
        )

    def reset(self) -> None:
        self._done = 0

    def close(self) -> None:
        self._progress.note(
            f"Downloaded {self._file.name}, under the {coco.YOLOX_LICENCE} licence."
        )
