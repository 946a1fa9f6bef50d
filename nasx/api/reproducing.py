"""The papers beside nasx."""

from dataclasses import dataclass
from pathlib import Path

from nasx.api.datasets import REPORTS
from nasx.common.errors import NasxError
from nasx.common.progress import SILENT, Progress
from nasx.study.folder import Study
from nasx.study.results import Results


@dataclass(frozen=True)
class Reproduction:
    """The published models with their counts, and the files that were written."""

    models: list[dict[str, object]]  # each with "published" and "counted" figures
    study_table: list[list[str]]  # a heading row first; empty without a study
    files: list[Path]


def reproduce(
    study: str | None = None, folder: Path = REPORTS / "papers", progress: Progress = SILENT
) -> Reproduction:
    """Build and count every published model. It trains and downloads nothing."""
    results = None if study is None else Results.read(Study.open(study))
    if results and not results.settings.space.models:
        raise NasxError(
            f"The study '{results.study}' searched a space. Give a run of a study file that lists "
            "models, such as studies/yoga_ablation.yaml."
        )

    from nasx.models.counts import count_as_yoga, count_by_fvcore, size_bytes
    from nasx.models.detector import Detector
    from nasx.report import papers
    from nasx.report.published import published

    rows, known = [row for row in published() if row.spec], {}
    for done, row in enumerate(rows):
        progress.status(f"Counting model {done + 1} of {len(rows)}")
        if (row.spec, row.classes) not in known:
            detector = Detector(row.candidate(), row.classes)
            own, theirs = count_by_fvcore(detector), count_as_yoga(detector)
            known[row.spec, row.classes] = papers.Counted(
                own.parameters,
                round(2 * own.macs / 1e9, 4),
                round(size_bytes(detector) / 2**20, 3),
                theirs.parameters,
                round(2 * theirs.macs / 1e9, 4),
            )
    counts = [(row, known[row.spec, row.classes]) for row in rows]
    files = papers.write_reproduction(folder, counts)
    if results:
        files.append(folder / f"study-{results.study}.md")
        papers.write_study_page(files[-1], results)
    models: list[dict[str, object]] = [
        {"published": dict(row), "counted": vars(counted)} for row, counted in counts
    ]
    return Reproduction(models, papers.study_table(results) if results else [], files)
