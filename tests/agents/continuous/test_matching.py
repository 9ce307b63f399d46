import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from gavelsim.agents.continuous.gains import Step, best_gains
from gavelsim.agents.continuous.matching import FATES, Book


class NaiveBook:
    """Keeps one unsorted list, and searches all of it for each unit."""

    def __init__(self, improving, empties):
        self.improving, self.empties = improving, empties
        self.standing, self.filled, self.units, self.clock = {}, {}, [], 0

    def best(self, sign):
        own = [
            (-sign * price, since, key) for key, (price, _, since) in self.standing.items() if key[1] == sign
        ]
        return min(own)[2] if own else None

    def place(self, key, price, total):
        (seat, sign, _), old, self.clock = key, self.standing.get(key), self.clock + 1
        keeps_place, best = old and old[0] == price and total <= old[1], self.best(sign)
        has_more = self.filled.setdefault(key, 0) < total
        if self.improving and has_more and not keeps_place and best:
            if sign * price <= sign * self.standing[best][0]:
                return
        self.standing.pop(key, None)
        before = len(self.units)
        while self.filled[key] < total and (other := self.best(-sign)):
            if sign * price < sign * self.standing[other][0]:
                break
            if other[0] != seat:
                self.units.append((self.standing[other][0], *(seat, other[0])[::sign]))
                self.filled[key] += 1
                self.filled[other] += 1
            if other[0] == seat or self.filled[other] == self.standing[other][1]:
                del self.standing[other]
        if self.filled[key] < total:
            self.standing[key] = price, total, old[2] if keeps_place else self.clock
        if self.empties and len(self.units) > before:
            self.standing.clear()


ORDERS = st.tuples(st.integers(0, 3), st.sampled_from([1, -1]), st.integers(0, 1))
ACTIONS = st.lists(st.tuples(ORDERS, st.integers(-2, 2), st.integers(0, 5)), min_size=15, max_size=50)


@settings(max_examples=100)
@given(ACTIONS, st.booleans(), st.booleans())
def test_the_book_trades_as_a_naive_one_does(actions, improving, empties):
    book, naive = Book(improving, empties), NaiveBook(improving, empties)
    for time, (key, price, total) in enumerate(actions):
        seat, sign, number = key
        order = book.order(seat, 2 * number + (sign > 0), sign)
        if total:
            book.place(time, order, price, total)
            naive.place(key, price, total)
        else:
            book.cancel(time, order)
            naive.standing.pop(key, None)
        bid, ask = (naive.standing[at][0] if (at := naive.best(s)) else -s * math.inf for s in (1, -1))
        assert book.top()[:2] == (bid, ask)
        assert order.filled == naive.filled.get(key, 0)
    units = [
        (trade.price, trade.bid.order.seat, trade.ask.order.seat)
        for trade in book.trades
        for _ in range(int(trade.quantity))
    ]
    assert units == naive.units
    assert sum(each.traded for each in book.quotes) == 2 * len(units)
    assert sum(each.ended == math.inf for each in book.quotes) == len(naive.standing)


def test_what_rounding_leaves_of_an_order_sets_no_price():
    book = Book()
    book.place(0, book.order(0, 0, -1), 5.0, 0.1 + 0.2)
    book.place(1, book.order(1, 0, 1), 9.0, 0.3)
    book.place(2, book.order(2, 0, 1), 9.0, 1.0)
    assert [trade.quantity for trade in book.trades] == [0.3]
    assert [FATES[each.fate] for each in book.quotes] == ["filled", "filled", "expired"]


STEPS = st.lists(st.builds(Step, st.integers(-5, 9), st.integers(1, 3)), max_size=5)


@given(STEPS, STEPS)
def test_the_best_gains_are_those_of_the_best_pairing_of_units(demand, supply):
    values, costs = ([limit for limit, units in side for _ in range(units)] for side in (demand, supply))
    gains = np.subtract.outer(values, costs).clip(0)
    assert best_gains(demand, supply) == pytest.approx(gains[linear_sum_assignment(gains, True)].sum())
