"""Read the lists of goods that users give."""

from collections import Counter
from collections.abc import Iterable
from numbers import Integral
from typing import Any

from gavelsim.simulator import InputError, check_count

MOST_GOODS = 10_000


def listed(name: str, given: Any) -> tuple[Any, ...]:
    """Return the entries of a list. Those of a set are sorted, since their order varies between runs."""
    if isinstance(given, str | dict) or not isinstance(given, Iterable):
        raise InputError(f"{name} is {given!r}: it must be a list")
    return tuple(sorted(given, key=str) if isinstance(given, set | frozenset) else given)


def names_of(goods: Any) -> tuple[str, ...]:
    """Return the goods' names, given a list of them or how many there are."""
    if isinstance(goods, Integral):
        return tuple(map(str, range(check_count("goods", int(goods), 1, MOST_GOODS))))
    names = listed("goods", goods)
    for name in (each for each in names if not isinstance(each, str)):
        raise InputError(f"the good {name!r} is listed among names, which are text: name all goods, or none")
    check_count("the number of goods", len(names), 1, MOST_GOODS)
    for name, _ in filter(lambda pair: pair[1] > 1, Counter(names).items()):
        raise InputError(f"goods has {name!r} twice: each good needs a name of its own")
    return tuple(map(str, names))


def each_bidders(name: str, given: Any) -> tuple[tuple[Any, ...], ...]:
    """Return a list of goods for each bidder."""
    return tuple(listed(f"{name}[{at}]", each) for at, each in enumerate(listed(name, given)))


def numbers_of(name: str, given: tuple[tuple[Any, ...], ...], names: tuple[str, ...]) -> list[list[int]]:
    """Return the numbers of each bidder's goods, in order. A good is given by its name or its number."""
    places: dict[Any, int] = {each: at for at, each in enumerate(names)} | {
        at: at for at in range(len(names))
    }
    for bidder, goods in enumerate(given):
        for good in (each for each in goods if not isinstance(each, str | Integral) or each not in places):
            shown = ", ".join(names[:20]) + ", …" * (len(names) > 20)
            raise InputError(f"{name}[{bidder}] has the unknown good {good!r}; the goods are {shown}")
    return [sorted({places[good] for good in goods}) for goods in given]
