"""Pareto fronts of (cost, quality) points: lower cost and higher quality are better."""

from collections.abc import Sequence

Point = tuple[float, float]


def front(points: Sequence[Point]) -> list[int]:
    """Indices of the points that none dominates, cheapest first. Of equal points, the first."""
    chosen: list[int] = []
    for i in sorted(range(len(points)), key=lambda i: (points[i][0], -points[i][1])):
        if not chosen or points[i][1] > points[chosen[-1]][1]:
            chosen.append(i)
    return chosen


def hypervolume(points: Sequence[Point], reference: Point) -> float:
    """The area that the points dominate, up to the worst cost and quality that count."""
    area, height = 0.0, reference[1]
    for cost, quality in (points[i] for i in front(points)):
        if cost < reference[0] and quality > height:
            area += (reference[0] - cost) * (quality - height)
            height = quality
    return area


def hypervolume_curve(points: Sequence[Point], reference: Point) -> list[float]:
    """The hypervolume after each point."""
    best: list[Point] = []
    curve = []
    for point in points:
        best.append(point)
        best = [best[i] for i in front(best)]
        curve.append(hypervolume(best, reference))
    return curve


def knee(points: Sequence[Point]) -> int:
    """Of a front, the point farthest above the line between its ends.

    Where none is a tenth of the front's height above it, there is no knee, and this is the last.
    """
    (first_cost, first_quality), (last_cost, last_quality) = points[0], points[-1]
    slope = (last_quality - first_quality) / ((last_cost - first_cost) or 1)
    heights = [quality - last_quality - slope * (cost - last_cost) for cost, quality in points]
    best = max(range(len(points)), key=heights.__getitem__)
    return best if heights[best] > (last_quality - first_quality) / 10 else len(points) - 1


def spread_over(points: Sequence[Point], count: int, reference: Point) -> list[int]:
    """Up to `count` points of the front: the best in quality, then what adds the most area."""
    left = front(points)
    chosen = [left.pop()] if left else []
    while left and len(chosen) < count:
        areas = [hypervolume([points[j] for j in (*chosen, i)], reference) for i in left]
        chosen.append(left.pop(areas.index(max(areas))))
    return chosen[:count]
