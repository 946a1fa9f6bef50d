"""The Python API. The command line only parses, calls these and prints.

torch is imported inside the functions that need it, so that reading a study starts at once.
"""

from nasx.api.comparing import Comparison, compare
from nasx.api.datasets import DataReport, check_data
from nasx.api.evaluation import Evaluation, evaluate
from nasx.api.exporting import Exported, export
from nasx.api.extending import load, register_backbone, register_head, register_loss, register_neck
from nasx.api.housekeeping import StudySummary, list_studies, remove_study
from nasx.api.inspecting import Inspection, inspect
from nasx.api.prediction import Box, LeftOut, Prediction, Predictions, VideoPrediction, predict
from nasx.api.profiling import Profile, profile
from nasx.api.replaying import Replay, replay
from nasx.api.reproducing import Reproduction, reproduce
from nasx.api.searching import plan, search, spaces
from nasx.api.studies import pareto, write_overlay, write_report
from nasx.api.training import Trained, train
from nasx.api.verifying import Verification, verify
from nasx.common.callbacks import Callback
from nasx.common.errors import NasxError
from nasx.common.progress import Progress
from nasx.devices.records import DeviceOptions
from nasx.report.notebook import Results
from nasx.search.options import SearchOptions

__all__ = [
    "Box",
    "Callback",
    "Comparison",
    "DataReport",
    "DeviceOptions",
    "Evaluation",
    "Exported",
    "Inspection",
    "LeftOut",
    "NasxError",
    "Prediction",
    "Predictions",
    "Profile",
    "Progress",
    "Replay",
    "Reproduction",
    "Results",
    "SearchOptions",
    "StudySummary",
    "Trained",
    "Verification",
    "VideoPrediction",
    "check_data",
    "compare",
    "evaluate",
    "export",
    "inspect",
    "list_studies",
    "load",
    "pareto",
    "plan",
    "predict",
    "profile",
    "register_backbone",
    "register_head",
    "register_loss",
    "register_neck",
    "remove_study",
    "replay",
    "reproduce",
    "search",
    "spaces",
    "train",
    "verify",
    "write_overlay",
    "write_report",
]
