"""What a search does where the user does not say. The demo differs from real data only here."""

from dataclasses import dataclass, field

from nasx.data.demo import DEMO, SIDE

DEFAULT_DATA = DEMO
DEFAULT_BUILDS = 20  # trials, where each needs an engine build


@dataclass(frozen=True)
class DataDefaults:
    """The defaults that depend on the dataset."""

    space: str
    seconds: float
    caps: dict[str, float] = field(default_factory=dict)  # the highest value of some axes


def defaults_for(data: str) -> DataDefaults:
    """The demo keeps to small candidates, so that it ends in minutes and downloads nothing."""
    if data == DEMO:
        return DataDefaults(
            "yoga_scaling", 360.0, {"width": 0.33, "depth": 0.5, "image_size": SIDE}
        )
    return DataDefaults("edge_detector", 1800.0)
