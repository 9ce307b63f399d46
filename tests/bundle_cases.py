"""Package bids as plain lists, cleared by a mechanism or by brute force. A bid is (price, goods)."""

import itertools
from fractions import Fraction

import numpy as np
from scipy.optimize import linprog

from gavelsim.simulator import Item, Outcome, PackageBook, PackageFacts, Random


def started(mechanism, seats, goods, packages=1_000, seed=1):
    mechanism.random = Random.named(seed, "mechanism")
    mechanism.start(PackageFacts(bidders=seats, goods=tuple(map(str, range(goods))), packages=packages))
    return mechanism


def clear(mechanism, bidders, goods, reserve=-np.inf):
    """Return each bidder's winning bid or None, and the payments, from a mechanism that has started."""
    seats, book = len(bidders), PackageBook(goods, len(bidders))
    for seat, bids in enumerate(bidders):
        for price, bundle in bids:
            book.add(seat, price, sorted(bundle))
    item = Item(0, 0.0, 0, seats, np.arange(seats), np.zeros(0))
    item.reserve, outcome = reserve, Outcome(*np.zeros((3, seats)), won=np.full(seats, -1))
    mechanism.open(item)
    mechanism.clear_packages(item, book, outcome)
    rows = [bid for bids in bidders for bid in bids]
    assert all(row < 0 or book.seats[row] == seat for seat, row in enumerate(outcome.won))
    won = [rows[row] if row >= 0 else None for row in outcome.won]
    sold = [good for bid in won if bid for good in bid[1]]
    assert len(sold) == len(set(sold))
    return won, outcome.payment


def auction(mechanism, bidders, goods):
    return clear(started(mechanism, len(bidders), goods), bidders, goods)


def welfare(bidders, sold=frozenset()):
    """Return the most that some bidders offer together, as an exact fraction."""
    if not bidders:
        return Fraction(0)
    first, *rest = bidders
    offers = [
        Fraction(price) + welfare(rest, sold | set(goods)) for price, goods in first if sold.isdisjoint(goods)
    ]
    return max([welfare(rest, sold), *offers])


def prices(won):
    return [Fraction(bid[0]) if bid else Fraction(0) for bid in won]


def vcg_payments(bidders, won):
    bids = prices(won)
    without = [welfare(bidders[:seat] + bidders[seat + 1 :]) for seat in range(len(bidders))]
    return np.array([float(others - (sum(bids) - bid)) for others, bid in zip(without, bids, strict=True)])


def core_constraints(bidders, won):
    """Return, for every coalition, who is outside it and the least that they must pay together."""
    inside = np.array(list(itertools.product([False, True], repeat=len(bidders))))
    least = [
        welfare(list(itertools.compress(bidders, members))) - sum(itertools.compress(prices(won), members))
        for members in inside
    ]
    return (~inside).astype(float), np.array(least, float)


def assert_least_core_point_nearest_vcg(bidders, won, payments):
    bids = np.array(prices(won), float)
    scale = bids.sum() or 1.0
    outside, least = core_constraints(bidders, won)
    paid, least, bounds = payments / scale, least / scale, [(0, bid / scale) for bid in bids]
    assert np.all((payments >= 0) & (payments <= bids))
    assert np.all(outside @ paid >= least - 1e-10), "a coalition blocks"
    exact = {"bounds": bounds, "options": {"primal_feasibility_tolerance": 1e-10, "presolve": False}}
    revenue = linprog(np.ones(len(paid)), -outside, -least, **exact).fun
    assert abs(paid.sum() - revenue) < 1e-8, "the revenue is not the least"
    # A point of a convex set is nearest to VCG if no other lies on VCG's side of the plane through it.
    rise = paid - vcg_payments(bidders, won) / scale
    nearest = linprog(rise, np.vstack([-outside, np.ones(len(paid))]), [*-least, revenue + 1e-10], **exact)
    assert rise @ paid - nearest.fun < 1e-8, "another point is nearer to VCG"
