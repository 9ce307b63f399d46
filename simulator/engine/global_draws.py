"""Put `np.random` and `random` under the run's seed, for as long as users' code may be running."""

import collections
import contextlib
import functools
import itertools
import random
import threading
from collections.abc import Iterable, Iterator
from types import BuiltinMethodType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from numpy.random import bit_generator, mtrand

from ..code.origins import is_library, is_local, is_users
from ..code.reflection import SCALARS, instructions, outside_values, state_of
from ..model.errors import InputError
from ..model.randomness import GLOBAL_GENERATORS, stream_key
from ..model.setup import Setup

# NumPy takes 128 bits from the system where it is given no seed.
_LONGEST_SEED = 2**96

_DRAWING_NAMES = {"random", "rvs", "sample", "default_rng"}

# There is one state for all threads.
_in_use = threading.RLock()


class GlobalDraws:
    """A run's own state for the two global generators. A run with only built-in agents needs none.

    Attributes:
        may_be_used: Whether users' code seems to draw from them, so that the order of agents' turns matters.
    """

    def __init__(self, setup: Setup, seed: int) -> None:
        found = _reached(list(vars(setup).values()))
        self.has_users_code = any(isinstance(each, type | FunctionType) for each in found)
        self.may_be_used = self.has_users_code and any(map(_may_draw, found))
        self._is_lent = False
        if self.has_users_code:
            for each in found:
                _check_seeded(each)
            numpy, python = (int.from_bytes(stream_key(seed, name)) for name in ("np.random", "random"))
            self._bits = np.random.MT19937(numpy)
            state = np.random.RandomState(self._bits).get_state(legacy=False)
            self._first = self._state = state, random.Random(python).getstate()

    @property
    def is_untouched(self) -> bool:
        """Whether nothing has been drawn."""

        def comparable(numpy: Any, python: Any) -> Any:
            return numpy["state"]["key"].tobytes(), numpy["state"]["pos"], python

        return not self.has_users_code or comparable(*self._state) == comparable(*self._first)

    def lent(self) -> contextlib.AbstractContextManager[None]:
        """Give the generators the run's state, and afterwards give the caller's back."""
        return self._swapped() if self.has_users_code and not self._is_lent else contextlib.nullcontext()

    @contextlib.contextmanager
    def _swapped(self) -> Iterator[None]:
        with _in_use:
            callers = mtrand.get_bit_generator(), _global_state(), vars(bit_generator)["randbits"]
            try:
                self._is_lent = True
                _install(self._bits, self._state, random.getrandbits)
                yield
            finally:
                self._state, self._is_lent = _global_state(), False
                _install(*callers)


def _global_state() -> tuple[Any, Any]:
    return np.random.get_state(legacy=False), random.getstate()


def _install(bits: Any, state: tuple[Any, Any], entropy: Any) -> None:
    mtrand.set_bit_generator(bits)
    np.random.set_state(state[0])
    random.setstate(state[1])
    # Where `default_rng()` and SciPy's `sample()` get a seed if they are given none.
    vars(bit_generator)["randbits"] = entropy


def _reached(waiting: list[Any]) -> list[Any]:
    """Return the users' classes and functions that some settings reach, and libraries' objects."""
    found: list[Any] = []
    seen = {}
    while waiting:
        value = waiting.pop()
        if id(value) in seen or type(value) in SCALARS or isinstance(value, np.ndarray):
            continue
        seen[id(value)] = value
        if isinstance(value, type | FunctionType):
            if is_users(value.__module__):
                found.append(value)
                waiting += _in_code(value) if is_local(value.__module__) else ()
        elif isinstance(value, ModuleType):
            waiting += [each for each in GLOBAL_GENERATORS.values() if value in (random, np.random)]
        elif isinstance(value, list | tuple | dict | collections.deque):
            waiting += _unless_plain(value.values() if isinstance(value, dict) else value)
        elif isinstance(value, MethodType | BuiltinMethodType):
            found.append(value)
            waiting.append(value.__self__)
        elif isinstance(value, functools.partial):
            waiting += value.func, value.args, value.keywords
        elif is_library(type(value).__module__):
            found.append(value)
            waiting += [getattr(value, "__dict__", {}).get(name) for name in ("__wrapped__", "py_func")]
        else:
            waiting += type(value), *_unless_plain(state_of(value).values())
    return found


def _unless_plain(values: Iterable[Any]) -> Iterable[Any]:
    return () if SCALARS.issuperset(map(type, values)) else values


def _in_code(code: type | FunctionType) -> list[Any]:
    if isinstance(code, type):
        members = (getattr(each, "fget", None) or each for each in vars(code).values())
        return [
            *code.__bases__,
            *(each.__func__ if isinstance(each, staticmethod | classmethod) else each for each in members),
        ]
    held = [code.__defaults__, code.__kwdefaults__, vars(code)]
    with contextlib.suppress(ValueError):  # A variable of its closure is not assigned yet.
        held += outside_values(code)
    return held


def _may_draw(value: Any) -> bool:
    if not isinstance(value, FunctionType):
        return id(value) in GLOBAL_GENERATORS or str(getattr(value, "__name__", "")) in _DRAWING_NAMES
    steps = itertools.pairwise(instructions(value.__code__))
    names = (name for owner, step in steps if owner.argval != "self" and type(name := step.argval) is str)
    return not _DRAWING_NAMES.isdisjoint(names)


def _check_seeded(value: Any) -> None:
    """Refuse a generator that the system has seeded, which would give another run each time."""
    if type(value).__module__.startswith("scipy.stats") and hasattr(value, "random_state"):
        # Copying a distribution cuts it off from `np.random`, and gives it a copy of that.
        if isinstance(value.random_state, np.random.RandomState) and _has_no_seed(value.random_state):
            value.random_state = None
        value = value.random_state
    if isinstance(value, FunctionType) and _makes_unseeded_random(value):
        what = f"{value.__qualname__} makes a random.Random"
    elif isinstance(value, random.SystemRandom) or _has_no_seed(value):
        what = f"the scenario's code has a {type(value).__name__} that was made"
    else:
        return
    raise InputError(
        f"{what} with no seed (or one above 2**96), so no run could be repeated: draw from self.random or "
        "np.random, which the run's seed sets, or make the generator in `start` from one of their numbers"
    )


def _has_no_seed(value: Any) -> bool:
    if not isinstance(value, np.random.Generator | np.random.RandomState) or id(value) in GLOBAL_GENERATORS:
        return False
    entropy = getattr(value._bit_generator.seed_seq, "entropy", None)  # type: ignore[union-attr]
    return isinstance(entropy, int) and entropy > _LONGEST_SEED


def _makes_unseeded_random(function: FunctionType) -> bool:
    if "Random" not in function.__code__.co_names or "seed" in function.__code__.co_names:
        return False
    steps = (step for step in instructions(function.__code__) if step.opname not in ("PUSH_NULL", "PRECALL"))
    return any(
        (first.argval, second.opname, second.arg) == ("Random", "CALL", 0)
        for first, second in itertools.pairwise(steps)
    )
