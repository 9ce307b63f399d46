from dataclasses import dataclass

from helpers import assert_engines_agree

from gavelsim.agents import CoreSelecting, Truthful
from gavelsim.simulator import PackageFacts, PackageMarket, Scenario


@dataclass
class Jumble(PackageMarket):
    """Rounds from empty to crowded, with whole prices that often tie."""

    goods: int = 40

    def start(self, bidders):
        return PackageFacts(
            bidders=bidders, goods=tuple(map(str, range(self.goods))), packages=12 * bidders + 1
        )

    def announce(self, item):
        item.supply = float(self.goods)

    def list_packages(self, item, book):
        random = self.random
        goods, most = (self.goods, 12) if item.round % 16 == 15 else (2 + item.round % 6, 1 + item.round % 5)
        for seat in range(item.seats):
            for _ in range(random.integer(most + 1)):
                bundle = [random.integer(goods) for _ in range(1 + random.integer(3 if most < 12 else 9))]
                book.add(seat, float(random.integer(4 * len(bundle))), bundle)


def test_the_engines_agree():
    assert_engines_agree(Scenario(Jumble(), CoreSelecting(), [Truthful()] * 6), 64)
