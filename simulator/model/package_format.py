"""The format of a package auction, in which each seat makes exclusive bids on bundles of goods."""

from dataclasses import dataclass
from math import inf
from typing import Any, ClassVar

import numpy as np

from .agents import Bidder, Market, Mechanism
from .errors import AgentError, InputError, check_count
from .facts import Facts
from .formats import Format, Subset
from .markers import compiled_as, unsigned
from .messages import Result
from .packages import PackageBook, Packages, words_for
from .round import NO_BID, Item, Outcome, Values
from .rules import BAD_BID, BAD_PAYMENT, BAD_WORTH, MECHANISM_RETURNED, OWN_RULES, Rules
from .sale import Sale

BAD_BUNDLE, TOO_MANY, NOT_ITS_BID, SOLD_TWICE, UNAWARDED, RETURNED = range(OWN_RULES, OWN_RULES + 6)


@dataclass(frozen=True, kw_only=True)
class PackageFacts(Facts):
    """The facts of a market that sells goods in packages.

    Attributes:
        goods: Each good's name, by its number.
        packages: The most packages that the market lists in one round, for all seats together.
    """

    kind: str = "packages"
    goods: tuple[str, ...]
    packages: int

    @property
    def words(self) -> int:
        """How many words a bundle takes."""
        return words_for(len(self.goods))


class PackageBids(Format):
    """A bid is `Packages`. The number that stands for it is its highest price."""

    bid_type, scheduled, bridged = Packages, True, False
    charges = {
        BAD_BUNDLE: "{bidder} bid in round {round} on a bundle that is empty, or is not of the market's "
        "{limit:,.0f} goods",
        TOO_MANY: "{bidder} took round {round} past its {limit:,.0f} package bids: raise spare_bids "
        "in {mechanism}",
        NOT_ITS_BID: "{mechanism} gave {name} row {amount:.0f} in round {round}, which is not among its bids",
        SOLD_TWICE: "{mechanism} gave {name} a good in round {round} that another bidder also won",
        UNAWARDED: "{mechanism} allocated {amount} to {name} in round {round}: set outcome.won[seat] to the "
        "row of the bid that wins",
        RETURNED: "a bidder returned something from bid_packages in round {round}: add to bids instead",
    }

    def __init__(self, facts: Facts, rules: Rules, mechanism: Any) -> None:
        super().__init__(facts, rules, mechanism)
        if not isinstance(facts, PackageFacts) or not facts.goods:
            raise InputError("a market of packages must return PackageFacts from start, with some goods")
        self._goods, self._listed = len(facts.goods), check_count("packages", facts.packages)
        self.rows_a_round = self._most = most = mechanism.most_bids(facts)
        self.bytes_a_round = 0 if facts.crowd else 10 * facts.packages
        self.extra_work = facts.packages // 3
        goods = Subset(tuple(map(str, facts.goods)))
        self.tables = {
            "packages": {"round": np.int64, "bidder": np.int32, "price": float, "goods": goods, "won": bool}
        }
        self._values, self._bid = Packages(self._goods, self._listed), Packages(self._goods, most)
        self._heard = PackageBook(self._goods, facts.seats, most)
        self._sold = np.zeros(facts.words, np.int64)
        # The bits of the last word that stand for no good.
        self._unknown = -1 << self._goods % 64 if self._goods % 64 else 0

    def new_book(self, seats: int) -> PackageBook:
        return PackageBook(self._goods, seats)

    def spare_book(self, seats: int) -> PackageBook:
        return PackageBook(self._goods, seats, self._most)

    def furnish(self, sale: Sale) -> None:
        seats, outcome = len(sale.bidders), sale.outcome
        sale.values.packages = PackageBook(self._goods, seats, most=self._listed)
        outcome.won, outcome.bundles = np.full(seats, -1), np.zeros((seats, len(self._sold)), np.int64)

    def furnish_spare(self, sale: Sale) -> None:
        sale.values.packages = PackageBook(self._goods, len(sale.bidders), self._listed)
        sale.result.bundle = self._sold.copy()

    def empty(self, sale: Sale) -> None:
        seats = len(sale.bidders)
        sale.values.packages.empty(seats)
        sale.book.empty(seats)
        for seat in range(seats):
            sale.outcome.won[seat] = -1

    def values(self, sale: Sale, seat: int) -> Packages:
        values, listed = self._blank(self._values), sale.values.packages
        values.copy_rows(listed, listed.first[seat], listed.stop[seat])
        return values

    def ask(self, bidder: Bidder, item: Item, value: float, values: Packages) -> Packages:
        bid = self._blank(self._bid)
        if bidder.bid_packages(item, values, bid) is not None:  # type: ignore[func-returns-value]
            self.rules.violate(RETURNED, 0, 0.0, 0.0)
        return bid

    def no_bid(self) -> Packages:
        return Packages(self._goods)

    def price(self, bid: Packages) -> float:
        return bid.highest()

    def check(self, sale: Sale, seat: int, bid: Packages) -> float:
        if bid.goods != self._goods:
            self.rules.violate(BAD_BUNDLE, sale.bidders[seat], 0.0, float(self._goods))
        for row in self._suspects(bid):
            if not bid.prices[row] < inf:
                rule = BAD_BID if sale.value[seat] < inf else BAD_WORTH
                self.rules.violate(rule, sale.bidders[seat], bid.prices[row], 0.0)
            goods = 0
            for word in range(bid.words):
                goods |= bid.bundles[row, word]
            if not goods or bid.bundles[row, bid.words - 1] & self._unknown:
                self.rules.violate(BAD_BUNDLE, sale.bidders[seat], 0.0, float(self._goods))
        return bid.highest()

    def keep(self, sale: Sale, seat: int, bid: Packages) -> None:
        self._drop_withdrawn(bid)
        book, standing = sale.book, bid.count
        # The book still has the rows of any bid that a process has replaced, and they don't count.
        for other in range(len(sale.bidders) if book.count + bid.count > self._most else 0):
            standing += 0 if other == seat else book.stop[other] - book.first[other]
        if standing > self._most:
            self.rules.violate(TOO_MANY, sale.bidders[seat], 0.0, float(self._most))
        book.put(seat, bid, 0, bid.count)

    def clear(self, mechanism: Any, sale: Sale) -> bool:
        heard, book = self._blank_book(len(sale.bidders)), sale.book
        for seat in range(len(sale.bidders)):
            heard.put(seat, book, book.first[seat], book.first[seat] + self._counting(sale, seat))
        if mechanism.clear_packages(sale.item, heard, sale.outcome) is not None:
            self.rules.violate(MECHANISM_RETURNED, 0, 0.0, 0.0)
        self._award(sale)
        return True

    def _counting(self, sale: Sale, seat: int) -> int:
        """Return how many of a seat's bids the mechanism hears."""
        return sale.book.stop[seat] - sale.book.first[seat] if sale.answers.heard[seat] > NO_BID else 0

    def _award(self, sale: Sale) -> None:
        """Give each winner its goods, from the book that the mechanism could not change."""
        outcome, book, sold, first = sale.outcome, sale.book, self._sold, 0
        for word in range(book.words):
            sold[word] = 0
        for seat in range(len(sale.bidders)):
            won, count = outcome.won[seat], self._counting(sale, seat)
            if won != -1 and not first <= won < first + count:
                self.rules.violate(NOT_ITS_BID, sale.bidders[seat], float(won), 0.0)
            if won == -1 and outcome.allocation[seat] != 0.0:
                self.rules.violate(UNAWARDED, sale.bidders[seat], outcome.allocation[seat], 0.0)
            outcome.allocation[seat] = 0.0 if won == -1 else 1.0
            for word in range(book.words):
                goods = 0 if won == -1 else book.bundles[unsigned(book.first[seat] + won - first), word]
                if goods & sold[word]:
                    self.rules.violate(SOLD_TWICE, sale.bidders[seat], 0.0, 0.0)
                outcome.bundles[seat, word] = goods
                sold[word] |= goods
            first += count

    def check_outcome(self, sale: Sale) -> None:
        for seat in range(len(sale.bidders)):
            if not abs(sale.payment[seat]) < inf:
                self.rules.violate(BAD_PAYMENT, sale.bidders[seat], sale.payment[seat], 0.0)

    def _overwrite_bundle(self, sale: Sale, seat: int, result: Result) -> None:
        for word in range(sale.book.words):
            result.bundle[word] = sale.outcome.bundles[seat, word]

    @compiled_as(_overwrite_bundle)
    def tell(self, sale: Sale, seat: int, result: Result) -> None:
        result.bundle = sale.outcome.bundles[seat].copy()

    def record(self, sale: Sale, tables: Any) -> None:
        book, heard = sale.book, 0
        for seat in range(len(sale.bidders)):
            first, won = book.first[seat], sale.outcome.won[seat]
            winner = -1 if won == -1 else first + won - heard
            self._write(tables.packages, sale, seat, winner)
            heard += self._counting(sale, seat)

    # Python works on whole arrays, and makes objects anew. Compiled code goes by rows, and reuses its own.

    def _write_in_turn(self, rows: Any, sale: Sale, seat: int, winner: int) -> None:
        book = sale.book
        for bid in range(book.first[seat], book.stop[seat]):
            row = unsigned(rows.filled)
            rows.round[row], rows.bidder[row] = sale.round, sale.bidders[seat]
            rows.price[row], rows.won[row] = book.prices[bid], bid == winner
            for word in range(book.words):
                rows.goods[row, word] = book.bundles[bid, word]
            rows.filled += 1

    @compiled_as(_write_in_turn)
    def _write(self, rows: Any, sale: Sale, seat: int, winner: int) -> None:
        book, own = sale.book, np.arange(sale.book.first[seat], sale.book.stop[seat])
        prices, goods = book.prices[own], book.bundles[own]
        rows.extend(round=sale.round, bidder=sale.bidders[seat], price=prices, goods=goods, won=own == winner)

    def _every_row(self, bid: Packages) -> Any:
        return range(bid.count)

    @compiled_as(_every_row)
    def _suspects(self, bid: Packages) -> Any:
        """Return the rows that may break a rule."""
        if bid.count < 8:
            return range(bid.count)
        prices, bundles = bid.prices[: bid.count], bid.bundles[: bid.count]
        return np.flatnonzero(~(prices < inf) | ~bundles.any(axis=1) | (bundles[:, -1] & self._unknown != 0))

    def _drop_in_turn(self, bid: Packages) -> None:
        row = kept = 0
        while row < bid.count:
            if bid.prices[unsigned(row)] > NO_BID:
                if kept < row:
                    bid.prices[kept] = bid.prices[row]
                    for word in range(bid.words):
                        bid.bundles[kept, word] = bid.bundles[row, word]
                kept += 1
            row += 1
        bid._cut(kept)

    @compiled_as(_drop_in_turn)
    def _drop_withdrawn(self, bid: Packages) -> None:
        """Leave out the packages whose price is `NO_BID`."""
        if NO_BID in bid.prices[: bid.count].tolist():
            kept = np.flatnonzero(bid.prices[: bid.count] > NO_BID)
            bid.prices, bid.bundles, bid.count = bid.prices[kept], bid.bundles[kept], len(kept)

    def _emptied(self, spare: Packages) -> Packages:
        spare._cut(0)
        return spare

    @compiled_as(_emptied)
    def _blank(self, spare: Packages) -> Packages:
        return Packages(self._goods)

    def _emptied_book(self, seats: int) -> PackageBook:
        self._heard._cut(0)
        return self._heard

    @compiled_as(_emptied_book)
    def _blank_book(self, seats: int) -> PackageBook:
        return PackageBook(self._goods, seats)


class PackageMechanism(Mechanism):
    """A mechanism that takes exclusive bids on bundles of goods, and accepts at most one from each seat."""

    sells: ClassVar[tuple[str, ...]] = ("packages",)
    bid_format = PackageBids
    _one_of = ("clear_packages",)

    spare_bids: int = 10_000
    """How many more bids a round may have than the market lists packages."""

    def most_bids(self, facts: PackageFacts) -> int:
        """Return the most bids in one round."""
        return facts.packages + check_count("spare_bids", self.spare_bids)

    def clear_packages(self, item: Item, bids: PackageBook, outcome: Outcome) -> None:
        """Set `outcome.won[seat]` to the row of each winning bid, and charge.

        The bids are in the order of the seats, and are the mechanism's own copy.
        """
        raise NotImplementedError


class PackageMarket(Market):
    """A market whose bidders value bundles of goods. Its `start` returns `PackageFacts`.

    A bundle is worth as much as the best listed package within it, since the rest can be thrown away.
    """

    _one_of = ("list_packages", "reveal")

    def list_packages(self, item: Item, book: PackageBook) -> None:
        """Add each seat's values for bundles, one seat after another."""
        raise NotImplementedError

    def reveal(self, item: Item, values: Values) -> None:
        if self.list_packages(item, values.packages) is not None:  # type: ignore[func-returns-value]
            raise AgentError("the market returned something from list_packages: add to book instead")
        for seat in range(len(values.value)):
            values.value[seat] = max(values.packages.highest(seat), 0.0)

    def settle(self, item: Item, values: Values, outcome: Outcome) -> None:
        for seat in range(len(values.value)):
            has_won = outcome.allocation[seat] > 0.0
            values.worth[seat] = values.packages.worth(seat, outcome.bundles[seat]) if has_won else 0.0
