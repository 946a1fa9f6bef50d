from hypothesis import given
from hypothesis import strategies as st

from nasx.metrics.pareto import front


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), max_size=15))
def test_the_front_is_the_brute_force_one(points):
    best = {p for p in points if not any(q != p and q[0] <= p[0] and q[1] >= p[1] for q in points)}
    assert [points[i] for i in front(points)] == sorted(best)
