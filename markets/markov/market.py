"""A market whose state moves with each allocation."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from gavelsim.simulator import Facts, Floats, InputError, Item, Market, Outcome, Values

from .checks import as_array, as_rewards, check_kernel, check_range, check_within, kernel_shape
from .limits import check_size, listed
from .lottery import Lottery
from .noise import make_noise

if TYPE_CHECKING:
    import pyarrow


@dataclass(frozen=True, kw_only=True)
class MarkovFacts(Facts):
    """What everyone knows of a Markov market: nothing of its kernel or its mean rewards.

    Attributes:
        states: How many states there are.
        state_labels: Each state's label, which is its number if it was given none.
        allocation_labels: Each allocation's label, likewise.
        reward_range: The lowest and highest reward that a bidder can feel.
        seller_range: The same for the seller; (0, 0) if the seller has no reward.
    """

    states: int
    state_labels: Sequence[Hashable]
    allocation_labels: Sequence[Hashable]
    reward_range: tuple[float, float]
    seller_range: tuple[float, float]


@dataclass(frozen=True)
class MarkovModel:
    """What a seller who knows the model is told. It holds no bidder's rewards.

    Attributes:
        kernel: A sparse matrix whose row s·A + a is P(· | s, a).
        seller_reward: The seller's mean reward, by state and allocation.
        initial_state: The number of the first round's state.
        facts: What is public.
    """

    kernel: Any
    seller_reward: Floats
    initial_state: int
    facts: MarkovFacts


@dataclass(eq=False)
class MarkovMarket(Market):
    """In each round the seller picks an allocation, everyone feels a reward, and the state moves.

    With S states, A allocations and n bidders:

    Args:
        transitions: P(s′ | s, a), shaped (S, A, S), or a SciPy sparse matrix shaped (S·A, S).
        rewards: Each bidder's mean reward, shaped (n, S, A), or a list of n tables. Any may be sparse.
        seller_reward: The seller's mean reward, shaped (S, A). It counts towards welfare.
        reward_range: The lowest and highest possible reward. It is public.
        seller_range: The same for the seller's reward, if that differs.
        noise: "bernoulli" makes each reward one end of its range or the other. A number is the standard
            deviation of normal noise, cut equally on both sides to stay in range. None gives the means.
        states: A label for each state. The log then has a `state_name` column.
        allocations: A label for each allocation. The log then has an `allocation_name` column.
        bidders: A name for each bidder.
        initial_state: The label of the first round's state. By default it is the first state.

    Attributes:
        kernel: The transitions as a sparse matrix shaped (S·A, S).
    """

    transitions: Any = field(repr=False)
    rewards: Any = field(repr=False)
    seller_reward: Any = field(default=None, repr=False)
    reward_range: tuple[float, float] = (0, 1)
    _: KW_ONLY
    seller_range: tuple[float, float] | None = None
    noise: str | float | None = "bernoulli"
    states: Sequence[Hashable] | None = field(default=None, repr=False)
    allocations: Sequence[Hashable] | None = field(default=None, repr=False)
    bidders: Sequence[str] | None = None
    initial_state: Hashable | None = None

    adjustable = ("transitions", "rewards", "seller_reward")

    def __post_init__(self) -> None:
        self._prepare()

    def _prepare(self) -> None:
        self.transitions = _dense_or_sparse(self.transitions)
        self._shape = states, allocations = kernel_shape(self.transitions)
        check_size(states, allocations)
        self.states = _labels("states", self.states, states)
        self.allocations = _labels("allocations", self.allocations, allocations)
        self.kernel = check_kernel(self.transitions, self._describe)
        self._moves = Lottery.of(self.kernel)
        self._check_rewards()
        self.bidders = _labels("bidders", self.bidders, len(self.rewards))
        self._allocations = allocations
        self._noise = make_noise(self.noise, self.reward_range)
        seller_noise = None if self.seller_reward is None else self.noise
        self._seller_noise = make_noise(seller_noise, self.facts.seller_range)
        self.state = self._initial_state()

    @property
    def facts(self) -> MarkovFacts:
        """What is public."""
        states, allocations = self._shape
        return MarkovFacts(
            bidders=len(self.rewards),
            kind="markov",
            sequential=True,
            states=states,
            allocations=allocations,
            state_labels=self.states or range(states),
            allocation_labels=self.allocations or range(allocations),
            reward_range=self.reward_range,
            seller_range=(0.0, 0.0) if self.seller_reward is None else self.seller_range or self.reward_range,
        )

    def adjust(self) -> None:
        state = self.state
        self._prepare()
        self.state = state
        if self.facts != self._announced:
            raise InputError("a shock must keep the market's states, allocations, bidders and reward ranges")

    def start(self, bidders: int) -> Facts:
        if bidders != len(self.rewards):
            raise InputError(
                f"the market has rewards for {len(self.rewards)} bidders, and the scenario has {bidders}: "
                "give one bidder for each table of rewards"
            )
        # Settings may have been changed since the market was made.
        self._prepare()
        self._announced = self.facts
        return self._announced

    def announce(self, item: Item) -> None:
        item.state = self.state
        item.bound = self._noise.high
        item.supply = math.inf

    def reveal(self, item: Item, values: Values) -> None:
        state, allocation = item.state, item.allocation
        for seat in range(item.seats):
            values.value[seat] = self._noise.felt(self.rewards[seat, state, allocation], self.random)
        values.seller_reward = self._seller_noise.felt(self._seller_means[state, allocation], self.random)

    def settle(self, item: Item, values: Values, outcome: Outcome) -> None:
        for seat in range(item.seats):
            # Everyone feels the one allocation, so value × allocation − payment is utility here too.
            outcome.allocation[seat] = 1.0
            values.worth[seat] = values.value[seat]
        self.state = self._moves.pick(item.state * self._allocations + item.allocation, self.random.uniform())

    def model(self) -> MarkovModel:
        return MarkovModel(self.kernel, self._seller_means, self._initial_state(), self.facts)

    def true_table(self, bidder: int) -> Floats:
        return self.rewards[bidder].copy()

    def names(self) -> list[str] | None:
        return self.bidders and [str(name) for name in self.bidders]  # type: ignore[return-value]

    def annotate(self, name: str, table: "pyarrow.Table") -> "pyarrow.Table":
        import pyarrow

        for column, labels in (("state", self.states), ("allocation", self.allocations)):
            if name == "rounds" and labels:
                names = pyarrow.array([str(label) for label in labels])
                table = table.append_column(f"{column}_name", names.take(table[column]))
        return table

    def _check_rewards(self) -> None:
        states, allocations = self._shape
        self.reward_range = check_range("reward_range", self.reward_range)
        self.rewards = as_rewards("rewards", self.rewards)
        if self.rewards.shape[1:] != self._shape or not len(self.rewards):
            raise InputError(
                f"rewards has shape {self.rewards.shape}: to fit transitions it must be "
                f"(bidders, {states}, {allocations})"
            )
        check_size(states, allocations, len(self.rewards))
        check_within("rewards", self.rewards, "reward_range", self.reward_range, self._describe)
        if self.seller_range is not None:
            self.seller_range = check_range("seller_range", self.seller_range)
        self._seller_means = np.zeros(self._shape)
        if self.seller_reward is not None:
            self._seller_means = self.seller_reward = as_rewards("seller_reward", self.seller_reward)
            if self.seller_reward.shape != self._shape:
                raise InputError(
                    f"seller_reward has shape {self.seller_reward.shape}: "
                    f"to fit transitions it must be {self._shape}"
                )
            setting = "seller_range" if self.seller_range else "reward_range"
            check_within(
                "seller_reward", self.seller_reward, setting, self.facts.seller_range, self._describe
            )

    def _initial_state(self) -> int:
        if self.initial_state is None:
            return 0
        return state_number("initial_state", self.initial_state, self.facts.state_labels)

    def _describe(self, state: int, allocation: int) -> str:
        named = [
            repr(labels[at])
            for labels, at in ((self.states, state), (self.allocations, allocation))
            if labels
        ]
        return f" ({', '.join(named)})" if named else ""


def state_number(name: str, label: Hashable, labels: Sequence[Hashable]) -> int:
    """Return the number of the state with a label, which the setting `name` gave."""
    try:
        return labels.index(label)
    except ValueError:
        raise InputError(f"{name} names {label!r}, which is not a state: they are {some(labels)}") from None


def some(labels: Sequence[Any], most: int = 8) -> str:
    """Return the first few labels as text."""
    shown = ", ".join(repr(label) for label in labels[:most])
    return shown if len(labels) <= most else f"{shown} and {len(labels) - most:,} more"


def _dense_or_sparse(transitions: Any) -> Any:
    from scipy import sparse

    if isinstance(transitions, list | tuple) and any(map(sparse.issparse, transitions)):
        raise InputError(
            "transitions is a list of sparse matrices: give one, of shape (states × allocations, states), "
            "whose row s × allocations + a is for state s and allocation a"
        )
    return transitions if sparse.issparse(transitions) else as_array("transitions", transitions)


def _labels(what: str, labels: Any, count: int) -> Any:
    if labels is None:
        return None
    if hasattr(labels, "__len__") and not isinstance(labels, str) and len(labels) != count:
        raise InputError(f"{what} has {len(labels):,} labels, and the arrays have {count:,} {what}")
    found = listed(what, labels.tolist() if isinstance(labels, np.ndarray) else labels, count)
    return found if len(found) == count else _labels(what, found, count)
