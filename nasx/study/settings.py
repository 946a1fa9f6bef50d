"""A study's settings and its budget."""

from pathlib import Path

from pydantic import Field

from nasx.data.demo import DEMO
from nasx.devices.records import DeviceOptions, Record, Setup
from nasx.spec.axis import Params
from nasx.spec.candidate import Candidate
from nasx.spec.recipe import SEARCH_FROZEN_STRIDE
from nasx.spec.space import Metric, Objective, Space

FORMAT = 4
_AMPLE_BOX_PX = 32


class SearchMethod(Record):
    """How a study's trials are chosen and run. A later run may change any of it."""

    sampler: str = "nasx"
    # The class of the sampler object that took its place in the last run. It is only ever shown.
    sampler_object: str | None = None
    stopping: bool = True  # Without it, every new candidate trains alike, from its own start.
    baselines: list[str] = Field(default_factory=list)
    finalists: int | None = None  # None leaves it to nasx
    finalist_epochs: int | None = None
    workers: int | None = None
    ray: str | None = None
    checkpoint_every: float = 30.0  # seconds
    hang_after: float = 1800.0  # seconds

    @property
    def summary(self) -> str:
        sampler = self.sampler_object or self.sampler
        return f"sampler {sampler}" + ("" if self.stopping else ", every candidate trained alike")


class StudySettings(Record):
    """What makes a study's trials comparable, and what it needs to carry on."""

    format: int = FORMAT
    space_name: str
    space: Space
    data: str
    fingerprint: str
    contents: str | None = None  # a digest of the images' pixels; formats 1 and 2 have none
    classes: list[str]
    epochs: int | None  # of a first training; None where some candidates have their own
    default_epochs: int | None = None  # of the candidates that then have none
    batch_size: int | None = None  # of the candidates whose batch may grow, if it began on a GPU
    seed: int
    metric: Metric = "ap"
    antialias: bool = False  # The images that it scores on are resized with antialiasing.
    objective: Objective = "latency"
    max_latency_ms: float | None = None
    speedup: float | None = None  # over the first baseline
    min_ap: float | None = None  # in the study's metric
    max_parameters: int | None = None
    max_macs: int | None = None
    device_options: DeviceOptions
    device: Setup
    method: SearchMethod = SearchMethod()
    versions: dict[str, str] = Field(default_factory=dict)  # of nasx and torch, in the last run
    trains_on: str = ""  # in the last run
    images: dict[str, int] = Field(default_factory=dict)  # by split
    near_copies: dict[str, int] = Field(default_factory=dict)  # by split
    missing_weights: list[str] = Field(default_factory=list)  # COCO parents, in the last run
    usual_box: float | None = None  # its shorter side, as a share of its image's longer side
    small_box: float | None = None  # the same for the lower quartile, with the classes balanced

    @property
    def ample_side(self) -> float:
        """The input's longer side, past which more pixels are not expected to add to the score."""
        return _AMPLE_BOX_PX / (self.small_box or 1)

    @property
    def began_before_format_4(self) -> bool:
        """Only such studies score with antialiasing. Their `format` rises when they go on."""
        return self.antialias

    @property
    def is_demo(self) -> bool:
        return self.data == DEMO

    @property
    def finalists_wanted(self) -> int | None:
        """None leaves it to the scheduler. A list of models is only compared, so none goes on."""
        if self.method.finalists is not None:
            return self.method.finalists
        if self.space.models:
            return 0
        return 1 if self.method.finalist_epochs else None

    @property
    def data_name(self) -> str:
        """Without the folders above it, which are nobody else's business."""
        if self.is_demo:
            return "generated demo data"
        path = Path(self.data)
        return (
            f"{path.parent.name}/{path.name}" if path.stem == "data" and path.suffix else path.name
        )

    def scheduled(self, candidate: Candidate) -> Candidate:
        """The candidate with the epochs and the batch of this study, frozen as a short run is."""
        recipe = candidate.recipe.with_batch(self.batch_size)
        if not self.space.models:
            recipe = recipe.for_trunk()
        changes = {"epochs": self.epochs or recipe.epochs or self.default_epochs}
        if recipe.frozen_stride is None:
            changes["frozen_stride"] = SEARCH_FROZEN_STRIDE
        return candidate.model_copy(update={"recipe": recipe.model_copy(update=changes)})

    def candidate(self, params: Params) -> Candidate:
        """The candidate at this point of the space, with its epochs."""
        return self.scheduled(self.space.candidate(params, self.space_name))


class Budget(Record):
    """The last run's budget, so that it can be carried on."""

    trials: int | None = None  # the study's total
    seconds: float | None = None
    spent_s: float = 0.0  # of `seconds`
    study_s: float = 0.0  # of all runs together
    finished: bool = False
    adding: bool = False  # Baselines or finalists were added after that, and are not done yet.
    request: str | None = None  # It tells a study file's job which study is its own.
