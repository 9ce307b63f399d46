"""An environment less its library's interface: the settings, the spaces, and one episode after another."""

import array
import copy
import math
import pickle
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from gavelsim.agents.adaptive.grid import check_grid
from gavelsim.agents.adaptive.purse import Period
from gavelsim.simulator import NO_BID, Floats, GavelsimError, InputError, Run, Scenario, check_number
from gavelsim.simulator.engine.shortcut import check_engine
from gavelsim.simulator.model.randomness import GLOBAL_GENERATORS
from gavelsim.simulator.saving.packing import pack

from .blocks import BLOCK_NAMES, BlockEpisode
from .episode import Episode
from .player import LARGEST_RATIO
from .rounds import LARGEST, RoundEpisode, round_names
from .seating import Seating
from .seats import BlockSeat, RoundSeat
from .seller import SELLER, Dials
from .timeline import Timeline

MULTIPLIERS = (0.0, 5.0)


class Game:
    """Plays episodes for named agents. `AuctionEnv` describes the arguments.

    A run's processes cannot be copied. So a copy or a pickle plays the episode's actions again.

    Attributes:
        names: For each agent, what each entry of its observation is.
        run: The run of the last episode that finished.
    """

    def __init__(
        self,
        scenario: Scenario,
        rounds: int | None = None,
        seats: Sequence[str | int] | None = None,
        bids: Sequence[float] | None = None,
        bid_range: tuple[float, float] | None = None,
        public: Sequence[str] = ("state", "allocation", "price"),
        log: str | range = "series",
        *,
        duration: Period | None = None,
        block: Period | None = None,
        warm_up: Period | None = None,
        budget: float | Mapping[str | int, float] | None = None,
        target_roas: float | Mapping[str | int, float] | None = None,
        reward: str | None = None,
        seller: Mapping[str, tuple[float, float]] | None = None,
        engine: str = "eager",
    ) -> None:
        if not isinstance(scenario, Scenario):
            raise InputError(f"scenario is {scenario!r}: give a Scenario, such as marketplace.scenario()")
        check_engine(engine)
        sellers, self._by_blocks = list(scenario.sellers_by_name().values()), block is not None
        if len(sellers) > 1 and (block is None or seller is not None):
            raise InputError("the scenario has several sellers, so only bidders can be seated, and by blocks")
        if seller is not None and block is None:
            raise InputError("the seller fixes its terms before a round opens: give block, even if block=1")
        seating = Seating(
            scenario, () if seats is None and seller is not None else seats, budget, target_roas, reward
        )
        facts, self._places = seating.facts, seating.places
        if not self._places and seller is None:
            raise InputError("seats is empty: name at least one bidder to replace")
        if self._by_blocks and facts.kind == "two-sided":
            raise InputError("a block tallies what a buyer wins and spends: with two sides, leave out block")
        self._timeline = timeline = Timeline(sellers[0], facts, rounds, duration, block, warm_up)
        kind = BlockSeat if self._by_blocks else RoundSeat
        self._scenario = seating.seated(kind, timeline.whole if timeline.start else None)
        self._log, self._engine = log, engine if self._by_blocks else "messages"
        trial = self._scenario.start(self._timeline.rounds, 0, log=log, engine="messages")
        self._dials = None if seller is None else Dials(seller, trial)

        self._grid, self._range = _read_choices(bids, bid_range, self._by_blocks)
        steps = 0 if self._by_blocks else sellers[0].mechanism.steps_used(facts)
        names = BLOCK_NAMES if self._by_blocks else round_names(facts, steps, public, self._places)
        self.names = {agent: list(names) for agent in self._places}
        self.action_spaces = {agent: self._bidders_space(steps) for agent in self._places}
        if self._dials:
            self.names[SELLER] = self._dials.names
            self.action_spaces[SELLER] = spaces.Box(self._dials.low, self._dials.high, dtype=np.float64)
        low, high = (0.0, LARGEST_RATIO) if self._by_blocks else (-LARGEST, LARGEST)
        self.observation_spaces = {
            agent: spaces.Box(low, high, (len(names),), np.float64) for agent, names in self.names.items()
        }
        self.run: Run | None = None
        self._episode: Episode | None = None
        self._seed, self._played = 0, array.array("d")

    @property
    def ends(self) -> tuple[bool, bool]:
        """Whether the episode has terminated, and whether it was truncated.

        By blocks a seat sees the time left, so the end is part of its task. By rounds it is only cut short.
        """
        is_over = self._episode is None
        return is_over and self._by_blocks, is_over and not self._by_blocks

    def reset(self, seed: int) -> tuple[dict[str, Floats], dict[str, Any]]:
        """Start an episode. Return each agent's observation and figures."""
        self._episode = None
        return self._observe(self._start(seed))

    def step(self, actions: Mapping[str, Any]) -> tuple[dict[str, Floats], dict[str, float], dict[str, Any]]:
        """Take a step. Return each agent's observation, reward and figures."""
        if not (episode := self._episode):
            raise GavelsimError("no episode is under way: call reset() first")
        if set(actions) != set(self.names):
            raise InputError(f"there are actions for {list(actions)}, but the agents are {list(self.names)}")
        numbers = {agent: self._read_action(agent, actions[agent]) for agent in self.names}
        self._played.extend(np.concatenate(list(numbers.values())))
        rewards = episode.play(numbers)
        if episode.run is not None:
            self.run, self._episode = episode.run, None
        observations, figures = self._observe(episode)
        return observations, rewards, figures

    def __deepcopy__(self, memo: dict[int, Any]) -> "Game":
        memo |= GLOBAL_GENERATORS
        memo[id(self)] = twin = object.__new__(Game)
        twin._restore(*copy.deepcopy(self._saved(), memo))
        return twin

    def __getstate__(self) -> bytes:
        return pack(self._saved(), apart=True)

    def __setstate__(self, state: bytes) -> None:
        self._restore(*pickle.loads(state))

    def _saved(self) -> tuple[dict[str, Any], float | None]:
        return vars(self) | {"_episode": None}, self._episode.simulation.revenue if self._episode else None

    def _restore(self, attributes: dict[str, Any], revenue: float | None) -> None:
        vars(self).update(attributes)
        if revenue is None:
            return
        played, episode = self._played, self._start(self._seed)
        ends = np.cumsum([math.prod(space.shape or ()) for space in self.action_spaces.values()])
        for numbers in np.array(played).reshape(-1, ends[-1]):
            episode.play(dict(zip(self.names, np.split(numbers, ends[:-1]), strict=True)))
        self._played = played
        if episode.simulation.revenue != revenue:
            raise GavelsimError(
                "the episode cannot be copied, since playing it again gave another revenue: its "
                "scenario has changed, or an agent keeps state outside itself"
            )

    def _start(self, seed: int) -> Episode:
        self._seed, self._played = seed, array.array("d")
        simulation = self._scenario.start(self._timeline.rounds, seed, log=self._log, engine=self._engine)
        shared = simulation, self._timeline, self._places
        if self._by_blocks:
            self._episode = BlockEpisode(*shared, self._range[1], self._dials)
        else:
            self._episode = RoundEpisode(*shared, next(iter(self.names.values())))
        return self._episode

    def _observe(self, episode: Episode) -> tuple[dict[str, Floats], dict[str, Any]]:
        seen = {agent: episode.observe(agent) for agent in self.names}
        return {agent: each[0] for agent, each in seen.items()}, {
            agent: each[1] for agent, each in seen.items()
        }

    def _bidders_space(self, steps: int) -> Any:
        if self._grid is None:
            return spaces.Box(*self._range, (max(steps, 1),), np.float64)
        return spaces.MultiDiscrete([len(self._grid)] * steps) if steps else spaces.Discrete(len(self._grid))

    def _read_action(self, agent: str, action: Any) -> Floats:
        space, numbers = self.action_spaces[agent], np.ravel(action)
        size = math.prod(space.shape or ())
        if action is None:
            return np.full(size, NO_BID)
        if numbers.dtype.kind in "iuf" and len(numbers) == size:
            if isinstance(space, spaces.Box):
                if np.isfinite(numbers).all():
                    return numbers.astype(float).clip(space.low, space.high)
            elif self._grid is not None and np.isin(numbers, range(len(self._grid))).all():
                return self._grid[numbers.astype(int)]
        raise InputError(f"{agent}'s action is {action!r}: it must be None, or finite and in {space}")


def _read_choices(bids: Any, bid_range: Any, by_blocks: bool) -> tuple[Floats | None, tuple[float, float]]:
    """Return the list of bids or multipliers, if there is one, and their range."""
    if bids is not None:
        grid = check_grid(bids)
        if by_blocks and ((grid < 0) & (grid > NO_BID)).any():
            raise InputError(f"bids is {bids!r}: with blocks they are multipliers, which cannot be negative")
        return grid, (float(grid.min()), float(grid.max()))
    if bid_range is None:
        return None, MULTIPLIERS if by_blocks else (0.0, math.inf)
    if np.shape(bid_range) != (2,):
        raise InputError(f"bid_range is {bid_range!r}: it must be the least and the greatest, as in (0, 1)")
    (low, high), least = bid_range, 0.0 if by_blocks else -math.inf
    low = low if low == least else check_number("bid_range[0]", low, low=least)
    return None, (low, high if high == math.inf else check_number("bid_range[1]", high, low=low))
