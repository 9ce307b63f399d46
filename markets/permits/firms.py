"""Firms under a cap: each round they cover their emissions with permits, abate them, or pay a penalty."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gavelsim.markets.values import CorrelatedValues
from gavelsim.simulator import (
    AgentError,
    Block,
    Facts,
    Floats,
    InputError,
    Item,
    Outcome,
    Values,
    check_count,
    check_number,
)
from gavelsim.simulator.model.rules import SUPPLY_TOLERANCE

from .outlook import CURVE_STEPS, EVERYONE, Outlook
from .plan import ANNOUNCED, PermitFacts
from .uses import Uses

MOST_TRANCHES, MOST_FORESIGHT = 1_000, 100_000


@dataclass
class PermitMarket(CorrelatedValues):
    """The bidders are firms, which need a permit for each tonne that they emit. The mechanism sets the cap.

    Each round a firm draws what it would emit if permits were free, in `tranches` equal parts. The cost
    of abating a tonne rises evenly across them, from 0 to `abatement`. A permit for a tranche is worth
    that cost, or the `penalty` if less. A permit in the bank is worth `patience` times the price that
    firms expect, a moving average of the prices paid, or more if they foresee a shortage. A firm puts its
    permits to their best uses, and its schedule of values is the uses that its holdings leave unmet. Where
    it may sell, those that they meet are there too, with negative quantities. Permits with no use lapse.

    A round's worth to a firm is the cost that it avoids, against holding no permits. Welfare is also
    measured against issuing none: the abatement saved, less the `damage` from the extra tonnes.
    Penalties are transfers, and are not part of the auction's revenue.

    The log has each round's tonnes `emitted`, `abated` and `short` (emitted without a permit), the
    `penalties` paid, the permits `banked` at its end and those `lapsed`, and the `total_emitted` so far.
    `bids` has each firm's tonnes as `firm_emitted`. The market also takes the `correlation` and
    `persistence` of `CorrelatedValues`, for booms and slumps.

    Args:
        distribution: Tonnes before abatement: a SciPy distribution or a number, or a list with one for
            each firm. A negative draw counts as 0.
        abatement: The marginal cost of abating the last tonne: a number, or a list with one for each firm.
        penalty: The fine for a tonne without a permit.
        bank_limit: The most permits that a firm keeps for later, in the same forms. 0 forbids banking.
        patience: The share of the expected price that a firm will pay for a permit to bank.
        memory: About how many rounds the expected price, and a firm's expected tonnes, average.
        damage: The harm done by a tonne.
        tranches: How many steps the cost of abating has.
        entitlements: Each firm's part of any permits that are given away, as weights. By default, equal.
        foresight: The most rounds that firms look ahead. It must reach the next issue of permits.
    """

    abatement: Any
    penalty: float
    bank_limit: Any = 0.0
    patience: float = 0.95
    memory: float = 20.0
    damage: float = 0.0
    tranches: int = 10
    entitlements: Any = field(default=1.0, kw_only=True)
    foresight: int = field(default=1_000, kw_only=True)

    logged = ("emitted", "abated", "short", "penalties", "banked", "lapsed", "total_emitted")
    logged_by_bidder = ("firm_emitted",)
    tagged = ANNOUNCED
    adjustable = ("distribution", "abatement", "penalty", "bank_limit", "patience", "damage")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.participants is not None:
            raise InputError("every firm must comply in every round: leave out participants")
        self.abatement = _check_by_firm("abatement", self.abatement)
        self.bank_limit = _check_by_firm("bank_limit", self.bank_limit)
        self.penalty = check_number("penalty", self.penalty, low=0)
        self.patience = check_number("patience", self.patience, 0, 1)
        self.memory = check_number("memory", self.memory, low=1)
        self.damage = check_number("damage", self.damage, low=0)
        self.tranches = check_count("tranches", self.tranches, 1, MOST_TRANCHES)
        self.foresight = check_count("foresight", self.foresight, 0, MOST_FORESIGHT)
        self.entitlements = _check_by_firm("entitlements", self.entitlements)
        if not np.any(self.entitlements):
            raise InputError("entitlements are all 0: some firm must get the permits that are given away")

    def start(self, bidders: int) -> Facts:
        self.banks, self.firm_emitted = np.zeros(bidders), np.zeros(bidders)
        self._unlimited = np.full(bidders, math.inf)
        self.expected_price = self._sales = self._rounds = 0.0
        self.emitted = self.abated = self.short = self.penalties = self.total_emitted = 0.0
        self.banked = self.lapsed = 0.0
        self._outlook, self._multiples = Outlook(bidders), np.zeros(CURVE_STEPS)
        bank_steps = 1 + (CURVE_STEPS if self.foresight else 0)
        self._uses = Uses(bidders, self.tranches, bank_steps)
        # A firm that may sell has one use split in two, and a step of permits with no use.
        steps = self.tranches + bank_steps + 2
        super().start(bidders)
        return PermitFacts(bidders=bidders, steps=steps, plain_steps=self.tranches + 1)

    def draw(self, block: Block) -> None:
        super().draw(block)
        self._abatement = _for_each_firm("abatement", self.abatement, len(self.banks))
        self._bank_limit = _for_each_firm("bank_limit", self.bank_limit, len(self.banks))
        entitlements = _for_each_firm("entitlements", self.entitlements, len(self.banks))
        self._shares = entitlements / entitlements.sum()
        self._outlook.set_terms(self._abatement, self.penalty, self.patience, self.foresight, self.tranches)

    def announce(self, item: Item) -> None:
        super().announce(item)
        item.supply = math.inf
        item.bound = self.penalty

    def reveal(self, item: Item, values: Values) -> None:
        outlook, plan = self._outlook, self._outlook.plan
        plan.read(item)
        if self.foresight < plan.every - 1:
            raise InputError("firms must look as far as the next issue: raise foresight to every − 1 or more")
        self._rounds = min(self._rounds + 1.0, self.memory)
        limit = 0.0
        for firm in range(item.seats):
            self.banks[firm] += plan.given * self._shares[firm]
            outlook.now[firm] = max(self._draws.value(item.row, firm), 0.0)
            outlook.usual[firm] += (outlook.now[firm] - outlook.usual[firm]) / self._rounds
            limit += self._bank_limit[firm]
        # Between two issues, a firm keeps all that it holds.
        limits = self._bank_limit if plan.is_last() else self._unlimited
        looks = self.foresight > 0 and (plan.every > 1 or limit > 0.0)
        shortage = looks and (plan.every > 1 or plan.decline > 0.0) and not plan.has_no_market()
        price = self.patience * self.expected_price
        if shortage:
            outlook.trace(EVERYONE, 1.0, limit, self.banked + plan.given + item.supply)
            outlook.share_out(limits, self._multiples)
            price = max(price, outlook.clearing)
        for firm in range(item.seats):
            self.list_uses(firm, limits[firm], CURVE_STEPS if shortage else 0, False)
        # The market's price is nothing to a firm that cannot sell, and need not buy.
        captive = looks and not plan.resale and (shortage or plan.free > 0.0)
        for firm in range(item.seats):
            share, held, limit = self._shares[firm], self.banks[firm], self._bank_limit[firm]
            if captive and (plan.has_no_market() or outlook.has_enough(firm, share, limit, held, price)):
                outlook.trace(firm, share, limit, held)
                self.list_uses(firm, limits[firm], CURVE_STEPS, True)
            schedule = values.schedules[firm]
            values.value[firm] = self._uses.offer(firm, held, self.penalty, plan.resale, schedule)

    def list_uses(self, firm: int, limit: float, steps: int, alone: bool) -> None:
        """Rank a firm's tranches, the steps of the outlook, and the rest of its bank."""
        outlook, uses, kept = self._outlook, self._uses, 0.0
        habit = 0.0 if alone or limit == math.inf else min(self.patience * self.expected_price, self.penalty)
        uses.begin(firm, outlook.now[firm], self._abatement[firm])
        for step in range(steps):
            if outlook.price(step) > habit:
                wanted = outlook.banks[step + 1] if alone else self._multiples[step] * outlook.parts[firm]
                uses.bank(outlook.price(step), min(wanted, limit) - kept)
                kept = max(kept, min(wanted, limit))
        uses.bank(habit, limit - kept)
        uses.end()

    def settle(self, item: Item, values: Values, outcome: Outcome) -> None:
        self.emitted = self.abated = self.short = self.banked = self.lapsed = 0.0
        bought = paid = 0.0
        for firm in range(item.seats):
            held = self.banks[firm] + outcome.allocation[firm]
            if held < -SUPPLY_TOLERANCE * self.banks[firm]:
                raise AgentError("a firm sold more permits than it holds: it may offer only what it has")
            self.comply(firm, max(held, 0.0), values)
            self.banked += self.banks[firm]
            if outcome.allocation[firm] >= 0.0:
                bought += outcome.allocation[firm]
                paid += outcome.payment[firm]
        self.penalties = self.short * self.penalty
        self.total_emitted += self.emitted
        if bought > 0.0:
            self._sales += 1.0
            self.expected_price += (paid / bought - self.expected_price) / min(self._sales, self.memory)

    def comply(self, firm: int, held: float, values: Values) -> None:
        """Put a firm's permits to their best uses. It abates the rest, or is fined if that is cheaper."""
        uses = self._uses
        self.banks[firm] = self.firm_emitted[firm] = 0.0
        for use in range(uses.counts[firm]):
            cost, tonnes = uses.values[firm, use], uses.quantities[firm, use]
            covered = min(held, tonnes)
            held -= covered
            if uses.banked[firm, use]:
                self.banks[firm] += covered
                continue
            values.worth[firm] += covered * min(cost, self.penalty)
            if cost <= self.penalty:
                self.firm_emitted[firm] += covered
                self.abated += tonnes - covered
                values.seller_reward -= covered * self.damage
            else:
                self.firm_emitted[firm] += tonnes
                self.short += tonnes - covered
                values.seller_reward -= covered * self.penalty
        self.emitted += self.firm_emitted[firm]
        self.lapsed += held


def _check_by_firm(name: str, given: Any) -> float | tuple[float, ...]:
    if isinstance(given, list | tuple | np.ndarray):
        return tuple(check_number(f"{name}[{firm}]", each, low=0) for firm, each in enumerate(given))
    return check_number(name, given, low=0)


def _for_each_firm(name: str, given: Any, firms: int) -> Floats:
    if np.ndim(given) and len(given) != firms:
        raise InputError(
            f"{name} has {len(given)} numbers for {firms} firms: give one for each, or one for all"
        )
    return np.full(firms, given, float)
