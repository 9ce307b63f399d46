"""What comes of the slots that are won: impressions, clicks and conversions, and their counts."""

import numpy as np

from gavelsim.simulator import AgentError, Constant, Floats, Item, Outcome, Random, Values

from .chances import Chances
from .conversions import Conversions
from .facts import AdFacts
from .quantiles import QUANTILES, quantiles

COUNTS = (
    "wins",
    "impressions",
    "clicks",
    "conversions",
    "reported",
    "expected_conversions",
    "predicted_value",
)
_WINS, _IMPRESSIONS, _CLICKS, _CONVERSIONS, _REPORTED, _EXPECTED, _PREDICTED = range(len(COUNTS))


class Delivery:
    """Draws by the seed, the advertiser and the round, so that two mechanisms meet the same luck.

    Attributes:
        counts: A row for each advertiser, with its totals of the `COUNTS`.
        conversions: Those that their advertisers have yet to hear of.
        worth: What a conversion is worth to each.
        now: When the last round to settle opened.
    """

    def __init__(self, facts: AdFacts, chances: Chances, worth: Floats, expected: bool) -> None:
        self._chances, self.worth, self._top = chances, worth, facts.clicks[0]
        self._crowd, self._by_click = Constant(facts.crowd > 0), Constant(facts.qualities)
        self._expects, self._learns = Constant(expected), Constant(chances.learner is not None)
        delay = facts.conversion_delay
        self._delays = quantiles("conversion_delay", 0 if delay is None else delay)
        self.conversions, self._outcomes, self._lateness = Conversions(facts.bidders), Random(), Random()
        self.counts, self._seen = np.zeros((facts.bidders, len(COUNTS))), np.zeros(facts.bidders)
        self._settled, self.now = 0, 0.0

    def reseed(self, seed: int) -> None:
        """Take the run's seed."""
        self._outcomes.key = Random.named(seed, "outcomes").key
        self._lateness.key = Random.named(seed, "lateness").key

    def settle(self, item: Item, first_pair: int, lift: float, values: Values, outcome: Outcome) -> None:
        """Show the winners, and tell each seat of the conversions that have arrived for it."""
        self._settled, self.now = self._settled + 1, item.time
        for seat in range(item.seats):
            if self._crowd:
                self._seen[item.bidders[seat]] += 1.0
            if outcome.allocation[seat] > 0.0:
                self._show(item, seat, first_pair + seat, lift, float(outcome.allocation[seat]), values)
        self.conversions.move_to(item.time)
        for seat in range(item.seats if self.conversions.untold else 0):
            bidder = item.bidders[seat]
            count = self.conversions.tell(bidder)
            self.counts[bidder, _REPORTED] += count
            if not self._expects:
                values.worth[seat] = count * self.worth[bidder]

    def statement(self) -> dict[str, Floats]:
        """Return each advertiser's running totals."""
        counts = dict(zip(COUNTS, self.counts.T, strict=True))
        seen = self._seen + (0 if self._crowd else self._settled)
        return {"requests": seen, **counts, "value": counts["expected_conversions"] * self.worth}

    def _show(self, item: Item, seat: int, pair: int, lift: float, allocation: float, values: Values) -> None:
        bidder, round, exposure, counts = int(item.bidders[seat]), item.own_round, allocation, self.counts
        if self._by_click:
            if allocation > item.qualities[seat] * self._top * (1 + 1e-9):
                raise AgentError("the mechanism gave an advertiser more clicks than its quality allows")
            exposure = allocation / item.qualities[seat]
        chance = self._chances.true(pair, self._chances.draw(bidder, round), lift)
        draw = self._outcomes.at(bidder, round)
        clicked, converted = draw < exposure * self._chances.click(pair, chance), draw < exposure * chance
        counts[bidder, _WINS] += 1.0
        counts[bidder, _IMPRESSIONS] += exposure
        counts[bidder, _CLICKS] += 1.0 if clicked else 0.0
        counts[bidder, _EXPECTED] += exposure * chance
        counts[bidder, _PREDICTED] += allocation * values.value[seat]
        if self._expects:
            values.worth[seat] = exposure * chance * self.worth[bidder]
        if converted or self._learns:
            time = item.time + self._delays[int(self._lateness.at(bidder, round) * QUANTILES)]
            if converted:
                counts[bidder, _CONVERSIONS] += 1.0
                self.conversions.add(time, bidder)
            if self._learns:
                self._chances.learner.note(item.state, bidder, exposure, time, clicked, converted)
