"""Raise VCG's payments until no coalition of bidders would offer the seller more."""

import numpy as np

from gavelsim.simulator import AgentError, Constant, Floats, Ints, PackageBook, PackageFacts

from .nearest import least_and_nearest
from .winners import Winners, add

# A coalition blocks if it offers this share more than the winners whom it would displace are paying.
_MARGIN = 1e-11


class Core:
    """Finds the core's point of least revenue that is nearest to VCG. All amounts are above the reserves."""

    def __init__(self, facts: PackageFacts) -> None:
        self._may_be_many = Constant(min(facts.seats, len(facts.goods)) > 2)
        self._payers = np.zeros(facts.seats, np.int64)

    def raise_payments(self, winners: Winners, bids: PackageBook, payments: Floats) -> None:
        """Turn VCG's payments, by seat, into the core's."""
        payers, count, seat = self._payers, 0, 0
        # A winner who already pays its bid can pay no more, and loses nothing by joining a coalition.
        while seat < winners.seats:
            payers[count] = seat
            count, seat = count + int(payments[seat] < winners.nets[winners.won[seat]]), seat + 1
        if count == 2:
            self._share(winners, bids, payments, payers[0], payers[1])
        elif self._may_be_many and count > 2:
            _add_constraints(winners, bids, payments, payers[:count])

    def _share(self, winners: Winners, bids: PackageBook, payments: Floats, first: int, second: int) -> None:
        """Two winners have one constraint beyond VCG's. They share it equally, as far as their bids allow."""
        shortfall = winners.cost_to_others(bids, first, second) - payments[first] - payments[second]
        if shortfall > 0.0:
            first_room = winners.nets[winners.won[first]] - payments[first]
            second_room = winners.nets[winners.won[second]] - payments[second]
            payments[first] += min(max(shortfall / 2, shortfall - second_room), first_room)
            payments[second] += min(max(shortfall / 2, shortfall - first_room), second_room)


def _add_constraints(winners: Winners, bids: PackageBook, payments: Floats, payers: Ints) -> None:
    """Find the coalition that blocks most, and the least rises that meet all so far, until none blocks."""
    size, vcg = len(payers), payments.copy()
    count, rises, groups = 2 * size, np.zeros(size), np.zeros(winners.seats, np.int64)
    rows, needs = np.zeros((4 * size, size)), np.zeros(4 * size)
    for place in range(size):
        seat = payers[place]
        rows[place, place], rows[size + place, place] = 1.0, -1.0
        needs[size + place] = vcg[seat] - winners.nets[winners.won[seat]]
    while True:
        if count + size >= len(needs):
            rows, needs = _doubled(rows, needs)
        _find_coalition(winners, bids, payments)
        known = count
        for group in range(_number_groups(winners, bids, groups)):
            need = _constraint(winners, groups, group + 1, payers, vcg, rises, rows[count])
            if need > 0.0 and _is_new(rows, needs, count, need):
                needs[count] = need
                count += 1
        if count == known:
            return
        if not least_and_nearest(rows[:count], needs[:count], rises):
            raise AgentError("the core's payments could not be found to the precision that they need")
        for place in range(size):
            payments[payers[place]] = vcg[payers[place]] + min(max(rises[place], 0.0), -needs[size + place])


def _doubled(rows: Floats, needs: Floats) -> tuple[Floats, Floats]:
    # Loops, since NumPy's own ways take seconds to compile.
    more_rows, more_needs = np.zeros((2 * len(rows), rows.shape[1])), np.zeros(2 * len(rows))
    for row in range(len(rows)):
        more_needs[row] = needs[row]
        for place in range(rows.shape[1]):
            more_rows[row, place] = rows[row, place]
    return more_rows, more_needs


def _find_coalition(winners: Winners, bids: PackageBook, payments: Floats) -> None:
    """Find what the seller could get if each winner kept its present surplus. Ties go to the winners."""
    nets = winners.nets
    for seat in range(winners.seats):
        held, paid = nets[winners.won[seat]], payments[seat] * (1.0 + _MARGIN)
        for row in range(bids.first[seat], bids.stop[seat]):
            winners.weights[row] = nets[row] - held + paid if nets[row] > 0.0 else 0.0
    winners.solve(bids, winners.rival)


def _number_groups(winners: Winners, bids: PackageBook, groups: Ints) -> int:
    """Number from 1, and count, the groups that the coalition passes goods within. Each could act alone."""
    won, rival = winners.won, winners.rival
    waiting, group = np.zeros(winners.seats, np.int64), 0
    groups.fill(0)
    for start in range(winners.seats):
        if groups[start] or won[start] == rival[start]:
            continue
        group += 1
        groups[start], waiting[0], left = group, start, 1
        while left:
            left -= 1
            seat = waiting[left]
            for other in range(winners.seats):
                if groups[other] or won[other] == rival[other]:
                    continue
                if _overlap(bids, won[seat], rival[other]) or _overlap(bids, rival[seat], won[other]):
                    groups[other], waiting[left] = group, other
                    left += 1
    return group


def _overlap(bids: PackageBook, first: int, second: int) -> bool:
    shared = 0
    if first >= 0 and second >= 0:
        for word in range(bids.words):
            shared |= bids.bundles[first, word] & bids.bundles[second, word]
    return shared != 0


def _constraint(
    winners: Winners, groups: Ints, group: int, payers: Ints, vcg: Floats, rises: Floats, row: Floats
) -> float:
    """Mark in `row` the payers that a group displaces. Return the rise that it asks of them, if it blocks."""
    nets, need, lost = winners.nets, 0.0, 0.0
    for seat in range(winners.seats):
        if groups[seat] == group:
            need, lost = add(need, lost, nets[winners.rival[seat]])
            need, lost = add(need, lost, -vcg[seat] if winners.rival[seat] < 0 else -nets[winners.won[seat]])
    risen = paid = room = 0.0
    for place in range(len(payers)):
        seat = payers[place]
        row[place] = 1.0 if groups[seat] == group and winners.rival[seat] < 0 else 0.0
        risen += row[place] * rises[place]
        paid += row[place] * (vcg[seat] + rises[place])
        room += row[place] * (nets[winners.won[seat]] - vcg[seat])
    # Only rounding can ask for more than the bids.
    need = min(need + lost, room)
    return need if need - risen > _MARGIN * paid / 2 else 0.0


def _is_new(rows: Floats, needs: Floats, count: int, need: float) -> bool:
    """Return whether the constraint in the row after the last asks for more than the others do."""
    for known in range(count):
        is_same = needs[known] >= need
        for place in range(rows.shape[1] if is_same else 0):
            is_same = is_same and rows[known, place] == rows[count, place]
        if is_same:
            return False
    return True
