"""Compiled code's wheel and heap, run as Python, give events in the order that sorting does."""

import numpy as np
import pytest

from gavelsim.simulator.engine.heap import Heap, Wheel


@pytest.fixture(autouse=True)
def words_without_a_sign(monkeypatch):
    """In Python, a word's highest bit does not fit a signed integer."""
    start = Wheel.__init__

    def start_with_whole_numbers(wheel, scale):
        start(wheel, scale)
        wheel.taken = wheel.taken.tolist()

    monkeypatch.setattr(Wheel, "__init__", start_with_whole_numbers)


@pytest.mark.parametrize("start", [-30.0, 0.0, 1_000.0, 1e15])
@pytest.mark.parametrize("rate", [0.0, 0.5, 50.0, 1e9])
def test_events_come_in_order_after_the_rate_has_changed(start, rate):
    heap = Heap()
    heap.reserve(300, 1e6)
    heap.move_to(start)
    heap.reserve(300, rate)
    times = start + np.random.default_rng(1).exponential(40, 300).round(1)
    for event, time in enumerate(times.tolist()):
        heap._push_in_arrays(time, event, event)
    assert [heap._pop_from_arrays() for _ in times] == np.argsort(times, kind="stable").tolist()
