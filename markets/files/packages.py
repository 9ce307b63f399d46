"""A market that replays recorded bids on packages."""

from dataclasses import dataclass
from typing import Any

from gavelsim.simulator import Facts, Item, PackageBook, PackageFacts, PackageMarket

from .market import RecordedBids, RecordedFacts


@dataclass(frozen=True, kw_only=True)
class RecordedPackageFacts(PackageFacts, RecordedFacts):
    """The facts of a file of packages."""


@dataclass
class RecordedPackages(PackageMarket, RecordedBids):
    """`RecordedBids` for a file of packages. Every auction sells one of each of the file's goods."""

    transient = (*RecordedBids.transient, "_bundles", "_bundle_starts", "_members")
    _sells_packages = True

    @property
    def facts(self) -> Facts:
        """What everyone knows of the market."""
        public: dict[str, Any] = self._public() | {"steps": 0}
        return RecordedPackageFacts(goods=tuple(self.bids.goods or ()), packages=self.bids.rows, **public)

    def _draw_steps(self, start: int, stop: int) -> None:
        store = self.bids.store
        self._prices, self._bundles = store.read("price", start, stop), store.read("goods", start, stop)
        self._bundle_starts, self._members = store.read("bundle starts"), store.read("bundle goods")

    def _units(self) -> float:
        return float(len(self.bids.goods or ()))

    def list_packages(self, item: Item, book: PackageBook) -> None:
        first = self._seat_starts[item.row]
        for seat in range(item.seats):
            for row in range(self._step_starts[first + seat], self._step_starts[first + seat + 1]):
                bundle = self._bundles[row]
                goods: Any = self._members[self._bundle_starts[bundle] : self._bundle_starts[bundle + 1]]
                book.add(seat, self._prices[row], goods)
