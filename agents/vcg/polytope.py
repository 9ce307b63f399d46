"""The shrunk polytope of Leon and Etesami, solved by generating columns.

Written out, the program has a variable for each (s, a, s′) and two constraints on each. But a pair's
plausible kernels are mixtures of extreme ones, and the dual prices of the states say which extreme is worth
adding next. So HiGHS sees only two rows for each state, and the answer is the same.
"""

import numpy as np

from gavelsim.simulator import Floats

from .chains import PlanningError
from .iteration import to_unit
from .programs import Program

_WORTH_ADDING = 1e-9
_MOST_ROUNDS = 2_000


class ShrunkPolytope:
    """Occupancies of at least `delta` whose kernel lies from `least` to `most`.

    A column is either one pair's occupancy above the floor, or the floors of all one state's pairs together.
    The rows balance each state's flow, fix each state's floor, and fix the total above the floors.

    Args:
        least: Lower bounds on the kernel, shaped (S·A, S).
        most: Upper bounds.
        delta: The floor.
    """

    def __init__(self, least: Floats, most: Floats, delta: float) -> None:
        self.least, self.room, self.delta = least, most - least, delta
        self.spare = 1 - least.sum(axis=1, keepdims=True)
        self.states = states = least.shape[1]
        self.allocations = len(least) // states
        floors = np.full(states, delta * self.allocations)
        self.program = Program(np.concatenate([np.zeros(states), floors, [max(1 - delta * len(least), 0.0)]]))
        # Leaks into and out of each state let the program start before any kernel balances.
        self.program.add(np.vstack([np.eye(states), -np.eye(states)]), np.zeros(2 * states))
        self.pairs = np.full(2 * states, -1)
        self.leaks = 2 * states

    def close_leaks(self, rewards: Floats, bias: Floats) -> bool:
        """Find a balanced occupancy, starting from the best guess. Return whether there is one."""
        self._add_columns(to_unit(rewards)[0], bias, None)
        shares, _ = self._optimise(np.zeros(rewards.shape), leak_cost=1.0)
        if shares[: self.leaks].sum() > _WORTH_ADDING * self.delta + 1e-12:
            return False
        self.program.remove(np.arange(self.leaks))
        self.pairs, self.leaks = self.pairs[self.leaks :], 0
        return True

    def best(self, rewards: Floats, bias: Floats) -> tuple[float, Floats]:
        """Return the best average and its occupancy. `bias`, a guess at the duals, is updated in place."""
        unit = to_unit(rewards)[0]
        self._add_columns(unit, bias, None)
        shares, duals = self._optimise(unit)
        bias[:] = duals[: self.states]
        above = self.pairs >= 0
        occupancy: Floats = self.delta + np.bincount(
            self.pairs[above], np.maximum(shares[above], 0.0), rewards.size
        )
        idle = self.program.idle()
        self.program.remove(idle)
        self.pairs = np.delete(self.pairs, idle)
        return float((occupancy * rewards.ravel()).sum()), occupancy.reshape(rewards.shape)

    def _optimise(self, rewards: Floats, leak_cost: float = 0.0) -> tuple[Floats, Floats]:
        for _ in range(_MOST_ROUNDS):
            costs = np.where(self.pairs >= 0, rewards.ravel()[self.pairs], 0.0)
            costs[: self.leaks] = -leak_cost
            self.program.set_costs(costs)
            if (solution := self.program.solve()) is None:
                raise PlanningError(
                    f"delta={self.delta:g} is too near infeasible for HiGHS to solve: lower it"
                )
            shares, duals = solution
            balanced = self.leaks and not shares[: self.leaks].any()
            if balanced or not self._add_columns(rewards, duals[: self.states], duals[self.states :]):
                return solution
        raise PlanningError(
            f"the shrunk polytope's program did not settle in {_MOST_ROUNDS:,} rounds of columns"
        )

    def _add_columns(self, rewards: Floats, bias: Floats, thresholds: Floats | None) -> bool:
        """Add each state's most promising columns, if they beat the duals of their rows."""
        states, every = self.states, np.arange(self.states)
        kernel = self._kindest(bias).reshape(states, self.allocations, states)
        rise = (kernel * bias).sum(axis=2) - bias[:, None]
        choice = (rewards + rise).argmax(axis=1)
        columns = np.zeros((2, states, 2 * states + 1))
        columns[0, :, :states] = np.eye(states) - kernel.mean(axis=1)
        columns[0, every, states + every] = 1.0
        columns[1, :, :states] = np.eye(states) - kernel[every, choice]
        columns[1, :, -1] = 1.0
        wanted = np.ones((2, states), bool)
        if thresholds is not None:
            gains = np.array(
                [rise.mean(axis=1) - thresholds[:-1], (rewards + rise)[every, choice] - thresholds[-1]]
            )
            wanted = gains > _WORTH_ADDING * max(1.0, float(np.ptp(bias)))
        pairs = np.array([np.full(states, -1), every * self.allocations + choice])[wanted]
        if len(pairs):
            self.program.add(columns[wanted], np.zeros(len(pairs)))
            self.pairs = np.append(self.pairs, pairs)
        return len(pairs) > 0

    def _kindest(self, bias: Floats) -> Floats:
        """Return the kernel that gives each pair's spare probability to the states of highest bias."""
        order = np.argsort(-bias, kind="stable")
        given = np.minimum(np.cumsum(self.room[:, order], axis=1), self.spare)
        return self.least + np.diff(given, axis=1, prepend=0.0)[:, np.argsort(order)]
