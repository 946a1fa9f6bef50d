"""Timing several models so that their figures can be compared."""

import itertools
from collections.abc import Iterable, Iterator

from nasx.common.errors import NasxError
from nasx.common.progress import Progress
from nasx.devices.device import Device
from nasx.devices.graph import Graph
from nasx.devices.predicted import AnyDevice
from nasx.devices.records import Measurement, Unavailable

MOST_TOGETHER = 40  # graphs that are in the device's memory at once

Result = Measurement | NasxError


def time_models(
    device: AnyDevice,
    graphs: Iterable[tuple[str, Graph]],
    *,
    fresh: bool,
    layers: bool,
    progress: Progress,
) -> Iterator[tuple[str, Graph, Result]]:
    """Each named graph with its result, in order. Where the runtime can, they are timed in turns.

    One graph's failure costs the others nothing. A device that goes away raises `Unavailable`.
    """
    waiting = iter(graphs)
    size = MOST_TOGETHER if device.alternates else 1
    while group := list(itertools.islice(waiting, size)):
        results = _time_group(device, [graph for _, graph in group], fresh, layers, progress)
        for (name, graph), result in zip(group, results, strict=True):
            yield name, graph, result


def _time_group(
    device: AnyDevice, graphs: list[Graph], fresh: bool, layers: bool, progress: Progress
) -> list[Result]:
    if not isinstance(device, Device):
        return [_measured(device, graph, fresh, layers, progress) for graph in graphs]
    in_turns = len(graphs) > 1 and (fresh or not all(map(device.cached, graphs)))
    if in_turns and not layers:
        together = _compared(device, graphs, progress)
        if together:
            return list(together)

    # Alone, each graph gives its layers' times, or shows whether it is the one that failed.
    results = [_measured(device, graph, fresh, layers, progress) for graph in graphs]
    timed = {place: each for place, each in enumerate(results) if isinstance(each, Measurement)}
    if in_turns and len(timed) > 1:
        together = _compared(device, [graphs[place] for place in timed], progress)
        for (place, alone), measurement in zip(timed.items(), together, strict=False):
            results[place] = measurement.model_copy(update={"layers": alone.layers})
    return results


def _compared(device: Device, graphs: list[Graph], progress: Progress) -> list[Measurement]:
    """Empty if the graphs cannot be run together."""
    try:
        return device.compare(graphs, progress=progress)
    except Unavailable:
        raise
    except NasxError:
        return []


def _measured(
    device: AnyDevice, graph: Graph, fresh: bool, layers: bool, progress: Progress
) -> Result:
    try:
        return device.measure(graph, fresh=fresh, layers=layers, progress=progress)
    except Unavailable:
        raise
    except NasxError as error:
        return error
