from hypothesis import given
from hypothesis import strategies as st

from nasx.metrics.pareto import front, knee


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), max_size=15))
def test_the_front_is_the_brute_force_one(points):
    best = {p for p in points if not any(q != p and q[0] <= p[0] and q[1] >= p[1] for q in points)}
    assert [points[i] for i in front(points)] == sorted(best)


def test_a_nearly_straight_front_has_no_knee():
    assert [knee([(0, 0), (1, middle), (2, 1)]) for middle in (0.3, 0.55, 0.7)] == [2, 2, 1]
    assert knee([(1, 0.5)]) == 0
