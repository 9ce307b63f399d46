import numpy as np
import pytest

from gavelsim.agents.packages.nearest import least_and_nearest


def program(random, room, shares):
    """Return constraints by which random groups of winners give up shares of their room below their bids."""
    groups = (random.random((len(shares), len(room))) < 0.5).astype(float)
    bounds = np.eye(len(room))
    return np.vstack([bounds, -bounds, groups]), np.r_[0 * room, -room, groups @ room * shares]


def solved(rows, needs):
    point = np.zeros(rows.shape[1])
    assert least_and_nearest(rows, needs, point)
    return point


def test_winners_of_very_different_sizes_can_all_be_pushed_to_their_bids():
    random = np.random.default_rng(1)
    for _ in range(100):
        room = 10.0 ** random.integers(-6, 7, 6)
        rows, needs = program(random, room, np.ones(30))
        assert solved(rows, needs) == pytest.approx(room, abs=1e-11 * room.sum())


def test_a_point_where_many_constraints_meet_keeps_no_rounding_from_the_way_there():
    random = np.random.default_rng(1)
    for _ in range(100):
        rows, needs = program(random, random.integers(1, 4, 40).astype(float), np.full(200, 0.1))
        point = solved(rows, needs)
        tight = rows @ point - needs < 1e-5
        assert point == pytest.approx(np.linalg.lstsq(rows[tight], needs[tight], rcond=None)[0], abs=1e-11)


def test_constraints_that_cannot_be_met_are_reported():
    rows, needs = program(np.random.default_rng(1), np.ones(4), np.full(5, 1.001))
    assert not least_and_nearest(rows, needs, np.zeros(4))
