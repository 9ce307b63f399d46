"""What all bank-account mechanisms share: balances, the order of a round, and the random price."""

import math
from collections.abc import Sequence

import numpy as np

from gavelsim.agents.priors import PriorMechanism
from gavelsim.markets import AdFacts
from gavelsim.simulator import (
    NO_BID,
    Bidder,
    Bids,
    Constant,
    Facts,
    Guarantees,
    InputError,
    Item,
    Outcome,
    highest,
    meets,
)

from .phases import DECAYING, Phases

# Where values have no bound, this keeps an infinite bid from making a balance or a payment infinite.
_HIGHEST_BID = 1e200


class Accounts:
    """Each of several buyers' balance, and the terms last offered to it."""

    def __init__(self, buyers: int) -> None:
        self.balance = np.zeros(buyers)
        self.fee = np.zeros(buyers)
        self.personal_price = np.zeros(buyers)
        self.monopoly_price = np.zeros(buyers)


class AccountMechanism(PriorMechanism):
    """A mechanism that keeps a balance for each buyer. A subclass defines `offer` and `trade`.

    Terms are fixed when the auction opens. A bid above the bound counts as the bound. A buyer whose bid is
    missing, negative or under the market's reserve gets nothing, and still owes the fee. Each buyer is
    told its new balance, as `Result.feedback`.

    Attributes:
        balance: The buyer's balance, or the sum over this round's buyers.
        fee: This round's entry fee, likewise.
        buyer: The buyer to whom `offer` is making terms.
    """

    guarantees = Guarantees(truthful=True, rational="path")
    sequential = True
    logged: tuple[str, ...] = ("balance", "fee")

    steady: bool
    """Whether `offer` and `trade` are the same in every round, and draw nothing. A buyer can then plan."""

    def start_accounts(self, facts: Facts, exploration: float | str, needs_top: bool = True) -> None:
        """Open an empty account for each buyer. Exploration `needs_top` unless `offer` finds a ceiling."""
        if facts.anonymous:
            raise InputError(
                f"{type(self).__name__} keeps an account for each bidder, but some bids name none: "
                "give the column of bidders, and leave out the rows in which it is empty"
            )
        self.start_prior(facts)
        self._sells_ads = isinstance(facts, AdFacts)
        self.phases = Phases(exploration)
        if needs_top and exploration != 0 and math.isinf(self.belief.top):
            raise InputError(
                "exploration draws a price up to a bound on values, but the prior has no bound: "
                "truncate it, as stats.truncexpon does for stats.expon, or set exploration=0"
            )
        self.steady = not self.learns and exploration != DECAYING
        self.lone, self._explores = Constant(facts.bidders == 1), Constant(exploration != 0)
        self.accounts = Accounts(facts.bidders)
        if not self.lone:
            self.logged_by_bidder = ("accounts.balance", "accounts.fee", "accounts.personal_price")
        self.balance, self.fee, self.buyer = 0.0, 0.0, 0
        self._floor = self._ceiling = self._price = self._monopoly_price = 0.0

    def check_bidders(self, bidders: Sequence[Bidder]) -> None:
        """Refuse autobidders, and in an ad market any budget."""
        for bidder in bidders:
            told = bidder.statement()
            if "target_roas" in told or (self._sells_ads and "budget" in told):
                raise InputError(
                    f"{type(self).__name__} cannot sell to {type(bidder).__name__}: its fees are owed "
                    "whatever the bid, and would break a budget or a target. Use Truthful(), or sell by GSP"
                )

    def prepare(self, item: Item) -> None:
        """Do whatever comes before the round's offers."""
        self.phases.begins(item.own_round)

    def offer(self, balance: float) -> tuple[float, float, float]:
        """Return the fee, the price and the monopoly price for the buyer that `belief` is focused on."""
        raise NotImplementedError

    def trade(
        self, bid: float, to_beat: float, fee: float, price: float, monopoly_price: float
    ) -> tuple[float, float, float]:
        """Return a buyer's allocation, payment and deposit. A buyer who is outbid has `NO_BID`."""
        raise NotImplementedError

    def open(self, item: Item) -> None:
        if self.lone:
            self.fee, self._price, self._monopoly_price = self.quote(item, self.balance)
            item.price = self._price
        else:
            self._offer_to_rivals(item)

    def clear(self, item: Item, bids: Bids, outcome: Outcome) -> None:
        if item.reserve > self._floor:
            raise InputError(
                "a bank account sets its fees before the bids, so it cannot sell against a hidden rival's "
                "price: leave that out of the market, or use SecondPrice or Myerson"
            )
        if not self.lone:
            self._trade_with_rivals(item, bids, outcome)
        elif item.seats:
            bid = min(bids[0], item.bound, _HIGHEST_BID)
            allocation, payment, deposit = self.trade(
                bid, self._floor, self.fee, self._price, self._monopoly_price
            )
            self.credit(deposit, bid)
            outcome.allocation[0], outcome.payment[0], outcome.feedback[0] = allocation, payment, self.balance
            self.belief.observe(item, bid)

    def quote(self, item: Item, balance: float) -> tuple[float, float, float]:
        """Return the `offer` that a lone buyer with this balance gets for an item."""
        self._read_item(item)
        self.belief.focus(item, 0, self._floor)
        return self.offer(balance)

    def credit(self, deposit: float, bid: float) -> None:
        """Add to a lone buyer's balance. Only rounding could take it below 0."""
        self.balance = max(self.balance + deposit, 0.0)

    def credit_rival(self, buyer: int, deposit: float, bid: float, to_beat: float) -> None:
        """Add to the balance of one of several buyers."""
        self.accounts.balance[buyer] = max(self.accounts.balance[buyer] + deposit, 0.0)

    def blend(
        self, bid: float, to_beat: float, allocation: float, payment: float, share: float = 1.0
    ) -> tuple[float, float]:
        """Mix in, with a share of λ, what a uniformly random price would allocate and charge on average."""
        if not self._explores:
            return allocation, payment
        weight = share * self.phases.exploration
        allocation, payment = (1.0 - weight) * allocation, (1.0 - weight) * payment
        if not meets(bid, to_beat) or self._ceiling <= 0.0:
            return allocation, payment
        accepted, moot = min(bid, self._ceiling), min(to_beat, self._ceiling)
        charge = moot * to_beat + 0.5 * (accepted - moot) * (accepted + moot)
        return allocation + weight * accepted / self._ceiling, payment + weight * charge / self._ceiling

    def _read_item(self, item: Item) -> None:
        self._floor = max(item.reserve, 0.0)
        self._ceiling = item.bound if item.bound < math.inf else self.belief.top_in(item)
        self.prepare(item)

    def _offer_to_rivals(self, item: Item) -> None:
        self._read_item(item)
        self.belief.prepare(item)
        accounts = self.accounts
        self.fee = 0.0
        for seat in range(item.seats):
            self.buyer = buyer = item.bidders[seat]
            self.belief.focus(item, seat, self._floor)
            fee, price, monopoly_price = self.offer(accounts.balance[buyer])
            accounts.fee[buyer], accounts.personal_price[buyer] = fee, price
            accounts.monopoly_price[buyer] = monopoly_price
            self.fee += fee
            item.price = min(item.price, price) if seat else price

    def _trade_with_rivals(self, item: Item, bids: Bids, outcome: Outcome) -> None:
        accounts = self.accounts
        winner, best, second = highest(bids, self.random)
        limit = min(item.bound, _HIGHEST_BID)
        to_beat = max(min(second, limit), self._floor)
        self.balance = 0.0
        for seat in range(item.seats):
            buyer = item.bidders[seat]
            bid = min(best, limit) if seat == winner else NO_BID
            allocation, payment, deposit = self.trade(
                bid,
                to_beat,
                accounts.fee[buyer],
                accounts.personal_price[buyer],
                accounts.monopoly_price[buyer],
            )
            self.credit_rival(buyer, deposit, bid, to_beat)
            outcome.allocation[seat], outcome.payment[seat] = allocation, payment
            outcome.feedback[seat] = accounts.balance[buyer]
            self.balance += accounts.balance[buyer]
        self.belief.observe_all(item, bids)
