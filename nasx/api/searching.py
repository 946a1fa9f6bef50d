"""Searching a space."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from nasx.common.callbacks import Callback
from nasx.common.log import LoggedProgress, recording
from nasx.common.progress import SILENT, Progress
from nasx.report.notebook import Results
from nasx.search.options import SearchOptions
from nasx.search.plan import Plan
from nasx.spec.space import Space, builtin_spaces, load_space
from nasx.study.folder import Study

if TYPE_CHECKING:
    from optuna.samplers import BaseSampler

    from nasx.search.session import Session


def spaces() -> dict[str, Space]:
    """The built-in spaces, by name."""
    return {name: load_space(name) for name in builtin_spaces()}


def plan(
    options: SearchOptions, progress: Progress = SILENT, *, sampler: "BaseSampler | None" = None
) -> Plan:
    """What `search` would do. It checks the data and the device, and writes no study."""
    with _session(options, progress, sampler) as session:
        return session.plan


def search(
    options: SearchOptions,
    progress: Progress = SILENT,
    *,
    sampler: "BaseSampler | None" = None,
    callbacks: Sequence[Callback] = (),
) -> Results:
    """Run or continue a study, and return its front. Any Optuna `sampler` may choose its trials."""
    with (
        recording() as log,
        _session(options, LoggedProgress(progress), sampler, callbacks) as session,
    ):
        session.run(log)
    return Results.read(Study(session.plan.study))


@contextmanager
def _session(
    options: SearchOptions,
    progress: Progress,
    sampler: "BaseSampler | None",
    callbacks: Sequence[Callback] = (),
) -> Iterator["Session"]:
    from nasx.report.narration import Narrator
    from nasx.search.callbacks import with_callbacks
    from nasx.search.connections import connected

    with connected(options, progress, sampler) as connections:
        # This imports torch, while the first worker does the same.
        from nasx.search.session import Session

        study = connections.study
        listener = with_callbacks(Narrator(progress, study), callbacks, study.name)
        yield Session(connections, progress, listener)
