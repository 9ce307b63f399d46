"""Each way in which Numba differs from Python is refused, raises, or is made to agree."""

import math
import subprocess
import sys
from dataclasses import dataclass

import everyday_agents as everyday
import numba
import numpy as np
import pytest
from helpers import assert_engines_agree, uniform_auction

from gavelsim.agents import Pacing, SecondPrice, Truthful
from gavelsim.simulator import AgentError, Bidder, InputError, Market, Mechanism, Scenario
from gavelsim.simulator.compiler.records import Group

RATE, TABLE, STEPS = 0.0, np.zeros(2), [0.0]


@dataclass
class Follows(Bidder):
    rule: object
    held: object = 0

    def bid(self, item, value):
        return float(self.rule(self, value))


def catches(self, value):
    try:
        return math.sqrt(-value)
    except Exception:
        return 1.0


def inflates(self, value):
    global RATE
    RATE = value
    return value


def forgets(self, value):
    if value > 0.5:
        bid = value
    return bid


def keeps_an_alias(self, value, seen=np.zeros(1)):  # noqa: B008
    return seen[0]


@numba.njit
def noise():
    return np.random.random()


class Doubles(Bidder):
    level = 0.0

    def __setattr__(self, name, value):
        super().__setattr__(name, 2 * value if name == "level" else value)

    def bid(self, item, value):
        self.level = value
        return self.level


class Aliases(Bidder):
    def start(self, facts, index):
        self.now, self.before = np.zeros(2), np.zeros(2)

    def bid(self, item, value):
        self.before = self.now
        return value


class Lends(Mechanism):
    def start(self, facts):
        self.shares = np.zeros(facts.bidders)

    def clear(self, item, bids, outcome):
        outcome.allocation = self.shares
        outcome.allocation[0] += 0.001


class Reprices(Mechanism):
    def clear(self, item, bids, outcome):
        shares = np.zeros(len(bids))
        outcome.allocation = shares
        shares[0] = 1.0


def scenario_of(agent):
    if isinstance(agent, Market):
        return Scenario(agent, SecondPrice(), [Truthful()] * 3)
    return uniform_auction(agent, 3) if isinstance(agent, Mechanism) else uniform_auction(bidders=[agent])


@pytest.mark.parametrize(
    ("agent", "cause"),
    [
        (Follows(lambda self, value: np.argpartition(np.ones(3), 1)[0]), "orders ties as it likes"),
        (Follows(lambda self, value: np.ones(3).argsort()[0]), "orders ties as it likes"),
        (Follows(lambda self, value: ~(value > 0.5)), "write `not`"),
        (Follows(lambda self, value: np.float32(value) * 0.1), "calls float32"),
        (Follows(lambda self, value: self.held * value, np.float32(0.1)), "held is a float32"),
        (Follows(lambda self, value: self.held[0] + 200, np.full(1, 99, np.uint8)), "use float64, int64"),
        (Follows(lambda self, value: isinstance(self.held, int)), "isinstance"),
        (Follows(lambda self, value: (self.held + self.held)[1], [1, 2]), r"uses \+ with a list"),
        (Follows(lambda self, value: noise()), "noise draws from numpy.random"),
        (Follows(catches), "uses try"),
        (Follows(lambda self, value: Doubles.level), "the class Doubles; .* through self"),
        (Follows(lambda self, value: self.held.get("a"), {"a": 1}), "list or dict.*use a NumPy array"),
        (Follows(lambda self, value: getattr(self, "late", 0)), "calls getattr; give the attribute"),
        (Follows(lambda self, value: value if value else TABLE), "different types.*keep to one"),
        (Follows(lambda self, value: sorted(TABLE, key=lambda x: x * value)[0]), "a lambda.*write a loop"),
        (Follows(lambda self, value: TABLE.max(axis=0)), "uses max with arguments that only Python takes"),
        (Follows(inflates), "assigns a global; use an attribute"),
        (Follows(forgets), "may read bid before it is set"),
        (Follows(keeps_an_alias), "default for seen that can change"),
        (Doubles(), "own __setattr__"),
        (Aliases(), "something else may hold"),
        (Lends(), "goes on changing arrays"),
        (Reprices(), "goes on changing arrays"),
        *((cls(), cause) for cls, cause in everyday.REFUSED.items()),
    ],
)
def test_what_might_differ_is_refused_with_its_line(agent, cause):
    with pytest.raises(InputError, match=rf"{cause}.*\(line \d+\)"):
        scenario_of(agent).run(5, seed=1, engine="compiled")


@dataclass
class Errs(Bidder):
    case: int
    large: int = 2**62

    def bid(self, item, value):
        zero = 0 * value
        if self.case == 0:
            return int(math.inf + value)
        if self.case == 1:
            return math.log(zero)
        if self.case == 2:
            return math.sqrt(zero - 1)
        if self.case == 3:
            return zero**-0.5
        if self.case == 4:
            return np.ones(3)[np.ones(2) > 0].sum()
        if self.case == 5:
            return self.later
        if self.case == 6:
            return self.large * 4 / self.large
        return value

    def observe(self, item, result):
        self.later = 1.0


@pytest.mark.parametrize("engine", ["messages", "compiled"])
@pytest.mark.parametrize(
    ("case", "error"),
    list(enumerate([OverflowError, ValueError, ValueError, ZeroDivisionError, IndexError, AttributeError])),
)
def test_a_mistake_raises_what_python_raises(case, error, engine):
    with pytest.raises(error) as raised:
        scenario_of(Errs(case)).run(5, seed=1, engine=engine)
    assert type(raised.value) is error


def test_an_int_that_passes_64_bits_is_an_error_that_names_its_line():
    with pytest.raises(OverflowError, match=r"passed 64 bits.*Errs.bid, line \d+"):
        scenario_of(Errs(6)).run(5, seed=1, engine="compiled")


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_nans_ties_and_numpys_zeros_give_pythons_answers():
    def rule(self, value):
        ties = np.argsort(np.ones(40), kind="stable")[7]
        unknown = math.isnan(np.median(self.held)) and math.isnan(max(self.held[0], 1.0))
        return ties + 10 * unknown + 100 * (self.held[1] / self.held[2] == math.inf) + min(1.0, self.held[0])

    run = assert_engines_agree(scenario_of(Follows(rule, np.array([math.nan, 1, 0, 2, 3]))), rounds=2)
    assert run.table("bids").bid.tolist() == [118, 118]


class Reads(Bidder):
    def __init__(self):
        self.array, self.levels, self.mode = np.zeros(1), [0.0], "low"

    def bid(self, item, value):
        own = self.array.sum() + sum(self.levels) + (self.mode == "high")
        return own + RATE + TABLE[1] + STEPS[-1]


def test_changes_by_a_process_reach_compiled_code_which_compiles_once_more_at_most(monkeypatch):
    entries = set()
    monkeypatch.setitem(globals(), "TABLE", np.zeros(2))
    monkeypatch.setitem(globals(), "STEPS", [0.0])
    monkeypatch.setitem(globals(), "RATE", 0.0)

    def change(simulation):
        global RATE
        for step in range(1, 6):
            yield simulation.env.timeout(2)
            entries.add(simulation._scheduler.shortcut._mirror._entry)
            bidder = simulation.bidders[0]
            bidder.array.resize(1000 * step, refcheck=False)
            bidder.array[-1], bidder.mode = 10, "high" if step % 2 else f"other {step}"
            bidder.levels.append(100.0)
            RATE = 1e3 * step
            TABLE[1] += 1e4
            STEPS.append(1e5 * step)

    run = uniform_auction(bidders=[Reads()], processes=[change]).run(12, 1, engine="compiled")
    assert run.table("bids").bid.tolist()[::2] == [111_110 * step + step % 2 for step in range(6)]
    assert len(entries) <= 2


def test_replacing_an_array_leaves_the_old_one_to_those_who_hold_it():
    simulation = scenario_of(everyday.Renormalises()).start(9, seed=1, engine="compiled")
    held = []
    for rounds in (0, 3, 6):
        simulation.advance(rounds)
        held.append((simulation.bidders[0].weights, simulation.bidders[0].weights.tolist()))
    simulation.finish()
    assert all(array.tolist() == then for array, then in held)
    assert held[0][1] == [0.2] * 5 != held[1][1] != held[2][1]


def test_an_array_of_the_wrong_length_for_the_outcome_is_an_error():
    class Short(Mechanism):
        def clear(self, item, bids, outcome):
            outcome.allocation = np.zeros(2)

    with pytest.raises(AgentError, match="one number for each seat"):
        scenario_of(Short()).run(2, seed=1, engine="compiled")


QUICK = (everyday.Defaults, everyday.RemembersPrice, everyday.AsksFirst, everyday.Moody, everyday.Clamped)


def test_everyday_bidders_compile_together_and_agree():
    assert_engines_agree(uniform_auction(bidders=[Truthful(), *(cls() for cls in QUICK)]), rounds=200)


@pytest.mark.slow
@pytest.mark.parametrize("cls", everyday.COMPILING)
def test_an_everyday_agent_compiles_and_agrees(cls):
    agent = cls()
    scenario = (
        uniform_auction(bidders=[agent, Truthful()]) if isinstance(agent, Bidder) else scenario_of(agent)
    )
    assert_engines_agree(scenario, rounds=200)


ENDLESS = """
import signal, threading, time
from scipy import stats
from gavelsim.agents import SecondPrice
from gavelsim.markets import PrivateValues
from gavelsim.simulator import Bidder, Scenario
import numpy as np

class Stuck(Bidder):
    def start(self, facts, index):
        self.inside = np.zeros(1)

    def bid(self, item, value):
        while value < 2:
            self.inside[0] = 1
            value /= 2
        return value

def press_ctrl_c(inside):
    while True:
        time.sleep(0.1)
        if inside[0]:
            signal.raise_signal(signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
simulation = Scenario(PrivateValues(stats.uniform()), SecondPrice(), [Stuck()]).start(9, 1, engine="compiled")
threading.Thread(target=press_ctrl_c, args=[simulation.bidders[0].inside], daemon=True).start()
try:
    simulation.finish()
except KeyboardInterrupt:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    print("stopped")
"""


def test_ctrl_c_stops_an_endless_loop():
    ended = subprocess.run([sys.executable, "-c", ENDLESS], capture_output=True, text=True, timeout=120)
    assert ended.stdout == "stopped\n", ended.stderr


def test_a_large_population_is_not_copied_in_for_each_slice_of_a_run(monkeypatch):
    copied, push = [], Group.push
    monkeypatch.setattr(Group, "push", lambda group: copied.append(len(group.parts)) or push(group))
    uniform_auction(bidders=[Pacing(1, 100)] * 1_000).run(100, 1, engine="compiled", log="series")
    assert 0 < max(copied) < 100


def strike_out(bids, seat):
    rest = bids[seat:]
    rest[0] = -math.inf


class StrikesOut(Mechanism):
    def clear(self, item, bids, outcome):
        winner = np.argmax(bids)
        strike_out(bids, winner)
        outcome.allocation[winner], outcome.payment[winner] = 1, bids.max()


class SortsInPlace(Mechanism):
    def clear(self, item, bids, outcome):
        winner = np.argmax(bids)
        bids.sort()
        outcome.allocation[winner], outcome.payment[winner] = 1, bids[-2]


@pytest.mark.parametrize("mechanism", [StrikesOut(), SortsInPlace()])
def test_a_mechanism_that_writes_to_the_bids_changes_only_its_own_copy(mechanism):
    class Checks(Bidder):
        logged, agrees = ("agrees",), False

        def bid(self, item, value):
            return value

        def observe(self, item, result):
            self.agrees = result.bid == result.value

    run = assert_engines_agree(uniform_auction(mechanism, [Checks()] * 3), rounds=20)
    assert run.table("bids").agrees.all()


@pytest.mark.parametrize("change", ["attribute", "inherited attribute", "inherited method", "class"])
def test_a_change_to_a_class_reaches_every_bidder_of_a_large_population(change):
    class Flat(Bidder):
        level = 1.0

        def bid(self, item, value):
            return self.level

    class Heir(Flat):
        pass

    class Double(Bidder):
        def bid(self, item, value):
            return 2.0

    def process(simulation):
        yield simulation.env.timeout(2)
        if change == "class":
            simulation.bidders[0].__class__ = simulation.bidders[1].__class__ = Double
        elif change == "inherited method":
            Heir.bid = Double.bid
        else:
            (Flat if change == "attribute" else Heir).level = 2.0

    run = uniform_auction(bidders=[Heir()] * 300, processes=[process]).run(4, 1, engine="compiled")
    assert run.table("rounds").revenue.tolist() == [1, 1, 2, 2]
