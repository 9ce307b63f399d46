"""The best long-run average reward under a known kernel, as a sparse linear program over occupancies."""

from typing import Any

import numpy as np

from gavelsim.simulator import Floats, InputError, Ints

from .chains import PlanningError
from .iteration import to_unit

OPTIONS = {
    "primal_feasibility_tolerance": 1e-10,
    "dual_feasibility_tolerance": 1e-10,
    "small_matrix_value": 1e-12,
}

# New costs and columns leave the last solution feasible, which suits the primal simplex method (4). Should
# that stall, the dual method (1) starts afresh, and then the interior-point method.
_ATTEMPTS = (("simplex", 4), ("simplex", 1), ("ipm", 1))


class Program:
    """A HiGHS program that maximises over non-negative columns, subject to equalities.

    HiGHS keeps its basis as costs and columns change, so each solution starts from the last.
    """

    def __init__(self, totals: Floats) -> None:
        import highspy

        self.highs = highspy.Highs()
        self.highs.silent()
        for option, value in {"simplex_iteration_limit": 2_000 + 100 * len(totals), **OPTIONS}.items():
            self.highs.setOptionValue(option, value)
        self.highs.changeObjectiveSense(highspy.ObjSense.kMaximize)
        nothing = np.empty(0, np.int32)
        self.highs.addRows(len(totals), totals, totals, 0, nothing, nothing, np.empty(0))

    def add(self, columns: Any, costs: Floats, least: float = 0.0) -> None:
        """Add a variable for each row of the matrix `columns`."""
        from scipy import sparse

        matrix, count = sparse.csr_array(columns), len(costs)
        bounds = np.full(count, least), np.full(count, np.inf)
        self.highs.addCols(count, costs, *bounds, matrix.nnz, matrix.indptr[:-1], matrix.indices, matrix.data)

    def idle(self) -> Ints:
        """Return the variables that are outside the last basis, the least promising first."""
        from highspy import HighsBasisStatus

        outside = np.flatnonzero(
            [status != HighsBasisStatus.kBasic for status in self.highs.getBasis().col_status]
        )
        return outside[np.argsort(np.array(self.highs.getSolution().col_dual)[outside], kind="stable")]

    def remove(self, variables: Ints) -> None:
        """Delete variables, which renumbers those after them."""
        self.highs.deleteCols(len(variables), variables.astype(np.int32))

    def release(self, row: int) -> None:
        """Stop enforcing an equality that the others imply."""
        self.highs.changeRowBounds(row, -np.inf, np.inf)

    def set_costs(self, costs: Floats) -> None:
        """Replace the objective."""
        self.highs.changeColsCost(len(costs), np.arange(len(costs), dtype=np.int32), costs)

    def solve(self) -> tuple[Floats, Floats] | None:
        """Return the variables and the equalities' duals, or None if the program is infeasible."""
        from highspy import HighsModelStatus as Status

        for solver, strategy in _ATTEMPTS:
            self.highs.setOptionValue("solver", solver)
            self.highs.setOptionValue("simplex_strategy", strategy)
            self.highs.run()
            status = self.highs.getModelStatus()
            if status == Status.kOptimal:
                break
            self.highs.clearSolver()
        else:
            if status in (Status.kInfeasible, Status.kUnboundedOrInfeasible):
                return None
            cause = self.highs.modelStatusToString(status)
            raise PlanningError(f"HiGHS could not solve a planning program, and reports: {cause}")
        solution = self.highs.getSolution()
        return np.array(solution.col_value), np.array(solution.row_dual)


class OccupancyProgram:
    """Maximise ⟨q, r⟩ over occupancies q ≥ `delta`, for one reward table after another."""

    def __init__(self, kernel: Any, delta: float = 0.0, explore: float = 0.0) -> None:
        from scipy import sparse

        pairs, states = kernel.shape
        self.delta, self.explore, self.shape = delta, explore, (states, pairs // states)
        leaving = sparse.kron(sparse.eye_array(states), np.ones((self.shape[1], 1)), format="csr")
        if explore:
            # A variable is then a choice, which the floor overrides some of the time.
            kernel = (1 - explore) * kernel + explore / self.shape[1] * (leaving @ (leaving.T @ kernel))
        # The last state's balance follows from the others', so its row can hold the total instead.
        columns = sparse.hstack([(leaving - kernel)[:, :-1], np.ones((pairs, 1))])
        self.program = Program(np.append(np.zeros(states - 1), 1.0))
        self.program.add(columns, np.zeros(pairs), least=delta)

    def best(self, rewards: Floats) -> tuple[float, Floats]:
        """Return the best average and its occupancy."""
        self.program.set_costs(self._floored(to_unit(rewards)[0]).ravel())
        if (solution := self.program.solve()) is None:
            raise InputError(
                f"delta={self.delta:g} is infeasible: no policy gives every state and allocation that share "
                "of the rounds, because some state is too rarely reached. Lower delta, or use explore"
            )
        occupancy = self._floored(np.maximum(solution[0], self.delta).reshape(self.shape))
        occupancy /= occupancy.sum()
        return float((occupancy * rewards).sum()), occupancy

    def _floored(self, table: Floats) -> Floats:
        return (1 - self.explore) * table + self.explore * table.mean(axis=1, keepdims=True)


def check_delta(delta: float, pairs: int) -> None:
    """Refuse a floor that the pairs could not all have, whatever the kernel."""
    if delta * pairs > 1:
        raise InputError(
            f"delta={delta:g} is infeasible: {pairs:,} pairs of state and allocation cannot each have that "
            f"share of the rounds. It must be at most {1 / pairs:.3g}, and usually well below"
        )
