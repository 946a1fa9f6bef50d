"""The models that the user names with --from and --baseline, as a search takes them."""

from nasx.artifacts.input_size import with_input_size
from nasx.artifacts.lookup import Model, resolve_sized
from nasx.artifacts.weights import seen_by
from nasx.common.progress import Progress
from nasx.data.dataset import Dataset
from nasx.data.seen import SeenImages


class UserModels:
    """Each is read once. `dataset` is as it was loaded, with no image left out yet."""

    def __init__(self, dataset: Dataset, *, unseen: bool, progress: Progress) -> None:
        self.dataset, self._unseen, self._progress = dataset, unseen, progress
        self._by_name: dict[str, Model] = {}

    def named(self, name: str) -> Model:
        """`name` is a MODEL, or MODEL@SIZE."""
        if name not in self._by_name:
            self._by_name[name] = with_input_size(resolve_sized(name), self.dataset, self._progress)
        return self._by_name[name]

    def seen_by(self, model: Model) -> SeenImages:
        """The images that one with weights has trained on."""
        seen = seen_by(model.trained) if model.trained else model.predictor().seen
        return seen.vouched_for(self.dataset, self._unseen)
