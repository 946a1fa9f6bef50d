"""The reproduction: the papers' tables beside what nasx builds, and their curves."""

from collections import defaultdict
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import mean

import pandas

from nasx.common.outputs import check_writable, claim, write_output
from nasx.common.progress import count
from nasx.report.curves import FORMATS, plot_panels
from nasx.report.published import BOARDS, Published, published, yoga_panel, yolo_ret_panel
from nasx.report.tables import markdown_table, markdown_text, write_csv
from nasx.spec.space import MODEL
from nasx.study.results import Results
from nasx.study.settings import StudySettings
from nasx.study.trial import Trial
from nasx.study.view import METRICS


@dataclass(frozen=True)
class Counted:
    """A published model's size, as counted on the network that nasx builds."""

    parameters: int
    gflops: float  # by fvcore: 2 per MAC of the convolutions
    size_mib: float  # float32, with batch norm's running statistics
    folded_parameters: int  # this and the next as YOGA's release counts, by thop
    thop_gflops: float


_INTRODUCTION = """\
# The papers beside nasx

`nasx reproduce` writes this folder. Columns marked *published* are the papers' own figures. Columns
marked *here* were counted on the networks that nasx builds. No AP or FPS on this page was measured
by nasx; `nasx reproduce --study NAME` sets your own run beside them.

- YOGA: Raja Sunkara and Tie Luo, Pattern Recognition 139, 2023.
- YOLO-ReT: Prakhar Ganesh, Yao Chen, Yin Yang, Deming Chen and Marianne Winslett, WACV 2022.
"""
_MISMATCHES = {
    "YOGA, Table 3": """\
The paper counts with batch norm folded into the convolutions, and cuts its figures off where they
would round up. It takes FLOPs by thop at 32x32 and multiplies by 400, which counts the global
branches of attention 400 times. Its count also had the biases' additions, which today's thop leaves
out, so the thop column here is a little lower. About 1% of YOGA-n's gap is not explained by that.
The paper's Table 2 gives YOGA-m a width of 1.20; only 1.00 gives the size below.""",
    "YOGA, Table 6": """\
The two mixed variants were not released and their sizes are not stated, so these are
reconstructions. Table 3 has 28.0 for the model of the first row.""",
    "YOLO-ReT, Table 2": """\
The authors had Keras's ImageNet weights for MobileNetV2 x0.75. timm has none, so nasx trains that
width from scratch, and should be expected to score lower with it.""",
    "YOLO-ReT, Table 3": """\
BiFPN was not released, so those rows are reconstructions. As printed, x0.75 with RFCR is faster on
the Xaviers with two or three BiFPN layers than with one.""",
    "YOLO-ReT, Table 5": """\
The printed sizes are 2.0 to 2.5 MiB below those of the released network, which nasx builds. The
same models with FPN in place of PANet come within 2% of them, though the printed AP50 is PANet's.
For EB3 at 320 on the NX, Table 3 has 47.07 FPS.""",
    "YOLO-ReT, Table 7": """\
The paper does not say where RFCR attaches to YOLOv4-tiny, so those rows are reconstructions. The
3l model's speed is doubtful: it has 2.6 times the FLOPs for 16% fewer FPS.""",
}


def write_reproduction(folder: Path, counts: list[tuple[Published, Counted]]) -> list[Path]:
    """Write the page, the table and the figures that set the papers beside nasx."""
    files = [folder / "README.md", folder / "counts.csv"]
    figures = {
        f"yoga_ap_{x}": ("YOGA and its baselines", yoga_panel(x)) for x in ("params", "flops")
    }
    for board, name in BOARDS.items():
        figures[f"yolo_ret_fps_{board}"] = f"YOLO-ReT on the {name}", yolo_ret_panel(board)
    drawn = [folder / f"{stem}{ending}" for stem in figures for ending in FORMATS]
    # A clone of the repository has this folder without its receipts.
    if files[0].is_file() and files[0].read_bytes().startswith(_INTRODUCTION.encode()):
        claim([*files, *drawn])
    check_writable([*files, *drawn])
    text = _INTRODUCTION + "\n"
    for stem, (title, panel) in figures.items():
        files += plot_panels(folder / stem, f"{title} (published)", [panel])
        text += f"![{title}, published]({stem}.png)\n"
    for source in dict.fromkeys(row.source for row, _ in counts):
        cells = [_cells(row, counted) for row, counted in counts if row.source == source]
        heading = [name for name in cells[0] if any(row[name] for row in cells)]
        text += f"\n## {source}\n\n"
        if source in _MISMATCHES:
            text += f"{_MISMATCHES[source]}\n\n"
        text += markdown_table([heading, *([row[name] for name in heading] for row in cells)])
    write_output(files[0], text)
    rows = [
        row.model_dump(include={"source", "model", "data", "metric"})
        | {f"published_{k}": v for k, v in dict(row).items() if isinstance(v, float | None)}
        | {f"counted_{name}": value for name, value in asdict(counted).items()}
        for row, counted in counts
    ]
    write_csv(files[1], pandas.DataFrame(rows))
    return files


def _cells(row: Published, counted: Counted) -> dict[str, str]:
    def given(value: float | None, text: str = "") -> str:
        return "" if value is None else text or f"{value:g}"

    return {
        "Model": row.model,
        f"{row.data} {METRICS[row.metric].removeprefix('VOC ')}, published": given(row.score),
        "Parameters, here": f"{counted.parameters:,}",
        "Millions when folded, here": given(row.params_m, f"{counted.folded_parameters / 1e6:.3f}"),
        "Millions, published": given(row.params_m),
        "GFLOPs by fvcore, here": f"{counted.gflops:.3f}",
        "GFLOPs by thop, here": given(row.gflops, f"{counted.thop_gflops:.2f}"),
        "GFLOPs, published": given(row.gflops),
        "MiB, here": given(row.size_mb, f"{counted.size_mib:.2f}"),
        "MB, published": given(row.size_mb),
    } | {f"FPS on {n}, published": given(getattr(row, f"fps_{b}")) for b, n in BOARDS.items()}


def _claims(settings: StudySettings, trial: Trial) -> str:
    """What is published of a trial's network, at its input size if possible."""
    own = settings.space.candidate(trial.params)
    same = [
        (row, theirs.input_wh[0])
        for row in published()
        if row.spec and (theirs := row.candidate()).architecture() == own.architecture()
        if theirs.backbone == own.backbone  # the transfer curve's differ only in their weights
    ]
    claims = [
        f"{row.score:g} {METRICS[row.metric].removeprefix('VOC ')} on {row.data} at {side} px"
        + ("" if row.same_task(settings) else " (other data or metric)")
        for row, side in [pair for pair in same if pair[1] == max(own.input_wh)] or same
    ]
    return "; ".join(dict.fromkeys(claims))


def study_table(results: Results) -> list[list[str]]:
    """A run of a study file, over its seeds, beside what is published of the same networks."""
    settings, runs = results.settings, defaultdict(list)
    for trial in results.trials:
        if trial.sampled and trial.trained:
            runs[trial.params[MODEL]].append(trial)
    here = f"{METRICS[settings.metric]} on {settings.data_name}, measured here"
    timing = "ms, predicted" if results.predicted else "ms, measured here"
    rows = [["Model", "Input", here, "Seeds", timing, "Published"]]
    for label in filter(runs.get, settings.space.models):
        trials = runs[label]
        scores = [100 * results.score(trial) for trial in trials]
        spread = f" ({min(scores):.1f} to {max(scores):.1f})" if len(scores) > 1 else ""
        latency = f"{trials[0].latency_ms:.2f}" if trials[0].latency_ms else ""
        figures = [f"{mean(scores):.1f}{spread}", str(len(scores)), latency]
        rows.append([label, trials[0].input_size, *figures, _claims(settings, trials[0])])
    return rows


def write_study_page(file: Path, results: Results) -> None:
    """Write `study_table` as a Markdown page."""
    epochs = (
        count(results.settings.epochs, "epoch")
        if results.settings.epochs
        else "each recipe's epochs"
    )
    about = f"Scores are in percent, after {epochs}. Latency is on {results.device}."
    heading = f"# {markdown_text(results.study)} beside the papers\n\n{markdown_text(about)}\n\n"
    write_output(file, heading + markdown_table(study_table(results)))
