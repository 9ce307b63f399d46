"""How much of the gains from trade do random quotes reach in a continuous double auction?"""

from collections.abc import Iterator

from gavelsim.scenarios import load_scenario

from .claim import Claim

TITLE = "The continuous double auction"

PERIODS, TURNS, TRADERS = 1_000, 5_000, 22
SOURCE = "A separate simulation, after Gode and Sunder (1993)"


def claims() -> Iterator[Claim]:
    scenario = load_scenario("double-auction", {"mechanism": "classic", "turns": TURNS / TRADERS})
    rounds = scenario.run(PERIODS, seed=1).table("rounds")
    setting = (
        "Eleven zero-intelligence traders a side, with values and costs from 75 to 325, where only improving "
        "quotes stand and a trade empties the book, over about 5,000 turns"
    )
    for statement, ours, expected, style in [
        (f"{setting}: efficiency", rounds.welfare / rounds.best_gains, 0.964, ".1%"),
        ("Trades in a period", rounds.volume, 5.99, ".2f"),
        ("The mean price", rounds.price, 200.0, ".1f"),
    ]:
        mean, error = ours.mean(), ours.sem()
        holds = abs(mean - expected) <= 4 * error
        yield Claim(statement, SOURCE, f"{expected:{style}}", f"{mean:{style}}", f"{error:{style}}", holds)
