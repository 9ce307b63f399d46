"""Agents as a newcomer would write them, with no thought for the compiler."""

import math
from collections import deque
from dataclasses import dataclass, field

import numpy as np
from scipy import stats

from gavelsim.simulator import NO_BID, Bidder, Market, Mechanism

LEVELS = [0.25, 0.5, 0.75, 1.0]
MOODS = {"calm": 0.6, "keen": 0.9}
GRID = np.linspace(0.1, 0.9, 5)


class Hedge(Bidder):
    def __init__(self):
        self.w = np.ones(5)

    def bid(self, item, value):
        p = self.w / self.w.sum()
        self.arm = min(np.searchsorted(np.cumsum(p), self.random.uniform()), 4)
        return GRID[self.arm] * value

    def observe(self, item, result):
        self.w *= np.exp(0.1 * (result.worth - result.payment) * (np.arange(5) == self.arm))
        self.w /= self.w.max()


class Renormalises(Bidder):
    def start(self, facts, index):
        self.weights = np.full(5, 0.2)

    def bid(self, item, value):
        self.weights = self.weights * (1 + 0.01 * GRID * value)
        self.weights = self.weights / np.sum(self.weights)
        return value * np.dot(self.weights, GRID)


class Defaults(Bidder):
    def shade(self, value, by=0.1, floor=None, how="times"):
        bid = value * (1 - by) if how == "times" else value - by
        return bid if floor is None else max(bid, floor)

    def bid(self, item, value, markup=1.1):
        return markup * self.shade(value) + self.shade(value, floor=0.2) - self.shade(value, how="less")


class RemembersPrice(Bidder):
    def __init__(self):
        self.last_price = None

    def bid(self, item, value):
        if self.last_price is None:
            return value
        return min(value, self.last_price * 1.1)

    def observe(self, item, result):
        self.last_price = result.payment if result.allocation > 0 else None


class FirstAppears(Bidder):
    def bid(self, item, value):
        self.last_value = value
        return 0.9 * value

    def observe(self, item, result):
        self.surplus = self.last_value * result.allocation - result.payment


class AsksFirst(Bidder):
    def bid(self, item, value):
        if not hasattr(self, "mean"):
            self.mean = value
        self.mean += 0.1 * (value - self.mean)
        return self.mean


class Moody(Bidder):
    def __init__(self):
        self.mode = "calm"

    def bid(self, item, value):
        return value * MOODS[self.mode]

    def observe(self, item, result):
        self.mode = "calm" if result.allocation > 0 else "keen"


@dataclass
class Styled(Bidder):
    style: str = "timid"

    def bid(self, item, value):
        if self.style in ("timid", "shy"):
            return value / 2
        elif self.style != "bold":
            raise ValueError("unknown style")
        return value


class Cycles(Bidder):
    def bid(self, item, value):
        return value * LEVELS[item.round % len(LEVELS)]


@dataclass
class Ladder(Bidder):
    rungs: list = field(default_factory=lambda: [0, 0.2, 0.4, 0.8])

    def bid(self, item, value):
        best = NO_BID
        for rung in self.rungs:
            if rung <= value:
                best = rung
        return best


class Configured(Bidder):
    def __init__(self):
        self.settings = {"shade": 0.8, "cap": 0.7}
        self.by_day = {0: 1.0, 1: 0.5}

    def bid(self, item, value):
        return min(value * self.settings["shade"], self.settings["cap"]) * self.by_day[item.round % 2]


class Clamped(Bidder):
    _rate = 0.5

    @property
    def rate(self):
        return self._rate

    @rate.setter
    def rate(self, rate):
        self._rate = max(0.1, min(1.0, rate))

    def bid(self, item, value):
        return self.rate * value

    def observe(self, item, result):
        self.rate += -0.05 if result.allocation else 0.02


class Paces(Bidder):
    def __init__(self):
        self.multiplier, self.spent = 0, 0

    def bid(self, item, value):
        return value / (1 + self.multiplier)

    def observe(self, item, result):
        self.spent += result.payment
        self.multiplier = np.clip(self.multiplier + 0.1 * (result.payment - 0.1), 0, 5)


class Ucb(Bidder):
    def start(self, facts, index):
        self.counts, self.sums, self.arm = np.zeros(5, dtype=int), np.zeros(5), None

    def bid(self, item, value):
        if (self.counts == 0).any():
            self.arm = int(np.argmin(self.counts))
        else:
            self.arm = np.argmax(self.sums / self.counts + np.sqrt(2 * math.log(item.round) / self.counts))
        return GRID[self.arm] * value

    def observe(self, item, result):
        self.counts[self.arm] += 1
        self.sums[self.arm] += result.worth - result.payment


class QLearner(Bidder):
    def start(self, facts, index):
        self.q = np.zeros((3, 4))

    def bid(self, item, value):
        self.state = int(value * 3)
        explore = self.random.uniform() < 0.99**item.round
        self.action = self.random.integer(4) if explore else self.q[self.state].argmax()
        return LEVELS[self.action] * value

    def observe(self, item, result):
        reward = result.worth - result.payment
        self.q[self.state, self.action] += 0.1 * (reward - self.q[self.state, self.action])


class Window(Bidder):
    def __init__(self):
        self.recent = np.zeros(4)

    def bid(self, item, value):
        self.recent = np.roll(self.recent, 1)
        self.recent[0] = value
        return float(np.median(self.recent) + self.recent.std())


class Streak(Bidder):
    won, streak = False, 0

    def bid(self, item, value):
        return value * 0.9**self.streak if self.won else abs(value + 0.1 * self.random.normal())

    def observe(self, item, result):
        self.won = result.allocation > 0
        self.streak = self.streak + 1 if self.won else 0


class Interpolates(Bidder):
    def bid(self, item, value):
        return np.interp(value, GRID, GRID**2)


class BestOfList(Bidder):
    def bid(self, item, value):
        gains = [(value - level) * level for level in LEVELS]
        return max(gains) + sum(gains) / 100


class Appends(Bidder):
    def __init__(self):
        self.history = []

    def bid(self, item, value):
        self.history.append(value)
        return sum(self.history[-5:]) / 5


class Queues(Bidder):
    def __init__(self):
        self.recent = deque(maxlen=3)

    def bid(self, item, value):
        self.recent.append(value)
        return max(self.recent)


class Cents(Bidder):
    def bid(self, item, value):
        return round(value, 2)


class UsesScipy(Bidder):
    def bid(self, item, value):
        return value * stats.norm.cdf(value)


class Proportional(Mechanism):
    def clear(self, item, bids, outcome):
        offers = np.maximum(bids, 0)
        outcome.allocation = offers / offers.sum()
        outcome.payment = offers * outcome.allocation


class Sorts(Mechanism):
    def clear(self, item, bids, outcome):
        outcome.allocation[np.argmax(bids)] = 1
        outcome.payment[np.argmax(bids)] = max(sorted(bids, reverse=True)[1], 0)


class Ranks(Mechanism):
    def clear(self, item, bids, outcome):
        order = np.argsort(-bids, kind="stable")
        outcome.allocation[order[0]], outcome.payment[order[0]] = 1.0, bids[order[1]]


class RanksLoosely(Mechanism):
    def clear(self, item, bids, outcome):
        order = np.argsort(bids)
        outcome.allocation[order[-1]], outcome.payment[order[-1]] = 1.0, bids[order[-2]]


class Posts(Mechanism):
    price, last_winner = 0.5, None

    def clear(self, item, bids, outcome):
        takers = np.flatnonzero(bids >= self.price)
        if len(takers) == 0:
            self.price *= 0.95
            return
        winner = takers[self.random.integer(len(takers))]
        outcome.allocation[winner] = 1
        outcome.payment[winner] = self.price * (0.9 if winner == self.last_winner else 1)
        self.last_winner = winner
        self.price *= 1.05


class Splits(Mechanism):
    def clear(self, item, bids, outcome):
        top = bids == bids.max()
        outcome.allocation[top] = 1 / top.sum()
        outcome.payment[:] = np.where(top, bids, 0.0) / np.count_nonzero(top)


class Tabled(Market):
    def draw(self, block):
        self.table = block.generator("values").random((block.rounds, 3))

    def reveal(self, item, values):
        values.value = self.table[item.row]


class Common(Market):
    def reveal(self, item, values):
        common = self.random.uniform()
        values.value = np.array([common + 0.1 * self.random.uniform() for _ in range(item.seats)])


COMPILING = [
    *(Hedge, Renormalises, Defaults, RemembersPrice, FirstAppears, AsksFirst, Moody, Styled, Cycles, Ladder),
    *(Configured, Clamped, Paces, Ucb, QLearner, Window, Streak, Interpolates, BestOfList),
    *(Proportional, Sorts, Ranks, Posts, Splits, Tabled, Common),
]
REFUSED = {
    Appends: "Appends.history is a list that changes",
    Queues: "Queues.recent is a deque",
    Cents: "breaks ties otherwise",
    UsesScipy: "UsesScipy.bid cannot be compiled",
    RanksLoosely: 'add kind="stable"',
}
