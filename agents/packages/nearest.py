"""Among the points of least sum that meet some linear constraints, find the one nearest the origin.

This is the dual method of Goldfarb and Idnani for ½‖x‖² + M·Σx, with M larger than any number. Each
multiplier is a pair: a `major` part that M multiplies, and a `minor` one. So one pass solves both the linear
and the quadratic program, and there is no penalty to choose.
"""

import math

import numpy as np

from gavelsim.simulator import Floats
from gavelsim.simulator.compiler.kernels import quickest
from gavelsim.simulator.model.markers import compiled_as

# Rows hold only 0 and ±1, so what is worked out from them alone does not depend on the scale of prices.
_ZERO = 1e-9
_NOISE = 1e-14
_SLACK = 1e-12


def _settle(rows: Floats, needs: Floats, point: Floats) -> bool:
    size = len(point)
    # The active rows are the columns of basis.T @ triangle. The basis is orthonormal.
    basis, triangle = rows[:size].copy(), rows[:size].copy()
    major, minor, active = np.ones(size), np.zeros(size), size
    turned, along, across, reach = np.zeros(size), np.zeros(size), np.zeros(size), np.zeros(size)
    needs, levels, is_fresh = needs.copy(), np.zeros(size), False
    point.fill(0.0)
    for _ in range(100 * len(needs)):
        row, shortfall = _most_violated(rows, needs, point, reach)
        if row < 0 and is_fresh:
            return True
        if row < 0:
            # The way here may have led far from the answer, and the point keeps the rounding of those steps.
            _place_anew(levels, basis, triangle, active, along, point)
            is_fresh = True
            continue
        new_major = new_minor = 0.0
        while True:
            length = _resolve(rows[row], basis, triangle, active, turned, along, across)
            leaving, major_step, step = _first_to_leave(major, minor, along, active)
            joins = length > 0.0 and (major_step > 0.0 or shortfall <= step * length)
            if joins:
                major_step, step = 0.0, shortfall / length
            elif leaving < 0:
                break
            for place in range(size):
                point[place] += step * across[place]
                reach[place] = max(reach[place], abs(point[place]))
            for place in range(active):
                left = major[place] - major_step * along[place]
                major[place] = left if left > _ZERO else 0.0
                minor[place] -= step * along[place]
            shortfall, new_major, new_minor = (
                shortfall - step * length,
                new_major + major_step,
                new_minor + step,
            )
            if joins:
                break
            active -= 1
            for place in range(leaving, active):
                major[place], minor[place] = major[place + 1], minor[place + 1]
                levels[place] = levels[place + 1]
            _drop(leaving, active, basis, triangle)
        if not joins:
            # The active rows leave no room for this one. Rounding in larger amounts than its own can do that.
            if shortfall > _SLACK * reach.sum():
                return False
            needs[row] -= 2 * shortfall
            continue
        _join(turned, active, basis, triangle)
        major[active], minor[active], levels[active] = new_major, new_minor, needs[row]
        active += 1
    return False


def _most_violated(rows: Floats, needs: Floats, point: Floats, reach: Floats) -> tuple[int, float]:
    """Return a row and its shortfall, or −1. Rounding is judged by how large its own terms have been."""
    worst, most = -1, 0.0
    for row in range(len(needs)):
        shortfall, scale = needs[row], 0.0
        for place in range(len(point)):
            shortfall -= rows[row, place] * point[place]
            scale += abs(rows[row, place]) * reach[place]
        if shortfall > most and shortfall > _SLACK * scale:
            worst, most = row, shortfall
    return worst, most


def _place_anew(
    levels: Floats, basis: Floats, triangle: Floats, active: int, along: Floats, point: Floats
) -> None:
    """Write the point nearest the origin at which the active rows have their levels."""
    point.fill(0.0)
    for axis in range(active):
        total = levels[axis]
        for earlier in range(axis):
            total -= (
                triangle[earlier, axis] * along[earlier] if abs(triangle[earlier, axis]) > _NOISE else 0.0
            )
        along[axis] = total / triangle[axis, axis]
        for place in range(len(point)):
            point[place] += along[axis] * basis[axis, place] if abs(basis[axis, place]) > _NOISE else 0.0


def _resolve(
    row: Floats, basis: Floats, triangle: Floats, active: int, turned: Floats, along: Floats, across: Floats
) -> float:
    """Split a row into multiples of the active rows and a part across them. Return that part's square."""
    size, length = len(row), 0.0
    for axis in range(size):
        total = 0.0
        for place in range(size):
            total += basis[axis, place] * row[place]
        turned[axis] = total
    for axis in range(active - 1, -1, -1):
        total = turned[axis]
        for later in range(axis + 1, active):
            total -= triangle[axis, later] * along[later]
        along[axis] = total / triangle[axis, axis] if abs(total) > _NOISE else 0.0
    for place in range(size):
        total = 0.0
        for axis in range(active, size):
            total += turned[axis] * basis[axis, place]
        across[place] = total if abs(total) > _NOISE else 0.0
        length += across[place] * across[place]
    if length > _ZERO * _ZERO:
        return length
    across.fill(0.0)
    return 0.0


def _first_to_leave(major: Floats, minor: Floats, along: Floats, active: int) -> tuple[int, float, float]:
    """Return the active row whose multiplier reaches zero first, or −1, and both parts of that step."""
    leaving, major_step, step = -1, np.inf, np.inf
    for place in range(active):
        if along[place] > _ZERO:
            major_step = min(major_step, major[place] / along[place])
    for place in range(active):
        ties = along[place] > _ZERO and major[place] - major_step * along[place] <= _ZERO
        if ties and minor[place] / along[place] < step:
            leaving, step = place, minor[place] / along[place]
    return leaving, major_step, step if major_step > 0.0 else max(step, 0.0)


def _join(turned: Floats, active: int, basis: Floats, triangle: Floats) -> None:
    """Make a row the last of the active ones, given its coordinates in the basis."""
    for axis in range(len(turned)):
        triangle[axis, active] = turned[axis]
    for axis in range(len(turned) - 2, active - 1, -1):
        _rotate(axis, active, active + 1, basis, triangle)


def _drop(leaving: int, active: int, basis: Floats, triangle: Floats) -> None:
    """Take a row out, which leaves this many active."""
    for axis in range(active + 1):
        for column in range(leaving, active):
            triangle[axis, column] = triangle[axis, column + 1]
    for axis in range(leaving, active):
        _rotate(axis, axis, active, basis, triangle)


def _rotate(axis: int, column: int, columns: int, basis: Floats, triangle: Floats) -> None:
    """Turn an axis and the next, so that a column has nothing along the second."""
    upper, lower = triangle[axis, column], triangle[axis + 1, column]
    if abs(lower) > _NOISE * _NOISE:
        radius = math.sqrt(upper * upper + lower * lower)
        cosine, sine = upper / radius, lower / radius
        for matrix, first, stop in ((basis, 0, len(basis)), (triangle, column, columns)):
            for place in range(first, stop):
                upper, lower = matrix[axis, place], matrix[axis + 1, place]
                matrix[axis, place] = cosine * upper + sine * lower
                matrix[axis + 1, place] = cosine * lower - sine * upper
    triangle[axis + 1, column] = 0.0


@compiled_as(_settle)
def least_and_nearest(rows: Floats, needs: Floats, point: Floats) -> bool:
    """Write the point, subject to `rows @ point >= needs`, and return whether it was found.

    The first rows must say, in order, that no coordinate is negative.
    """
    helpers = _most_violated, _place_anew, _resolve, _first_to_leave, _join, _drop, _rotate
    return quickest(10 * rows.size * len(point), _settle, *helpers)(rows, needs, point)
