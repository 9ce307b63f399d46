"""Read the attributes and tags that agents ask to have logged.

Compiled code cannot look attributes up by name, so the methods that read them are written out.
"""

import functools
import re
from collections.abc import Sequence
from numbers import Real
from operator import attrgetter
from typing import Any

import numpy as np

from ..log.tables import TAKEN_NAMES
from ..model.errors import InputError
from ..model.markers import view
from .agents import Agents
from .stand_ins import StandIn


@functools.cache
def _class_of(*methods: tuple[str, tuple[str, ...]]) -> type:
    """Return a class, given the heading and the lines of each method."""
    source = "".join(f"def {head}:\n " + "\n ".join(lines or ("pass",)) + "\n" for head, lines in methods)
    members: dict[str, Any] = {"__module__": __name__}
    exec(source, {"__name__": __name__, "nan": float("nan")}, members)
    return type("Probe", (), members)


def _made(cls: type, **parts: object) -> Any:
    probe = cls()
    vars(probe).update(parts)
    return probe


def declared(agent: object, attribute: str) -> tuple[str, ...]:
    """Return the names that an agent lists in an attribute, such as `logged`."""
    names = getattr(agent, attribute, ())
    return (names,) if isinstance(names, str) else tuple(names)


def _read(owner: str, agent: object, path: str) -> Any:
    try:
        if all(name.isidentifier() for name in path.split(".")):
            return attrgetter(path)(agent)
    except AttributeError:
        pass
    raise InputError(f"{owner}.{path} is logged, but there is no such attribute when the run starts")


def _logged(owner: str, agent: object) -> tuple[str, ...]:
    for path in (paths := declared(agent, "logged")):
        if not isinstance(_read(owner, agent, path), Real | np.bool_):
            raise InputError(f"{owner}.{path} is logged, so it must be a number")
    return paths


def _tags(agents: Sequence[object]) -> list[str]:
    names = list(dict.fromkeys(name for agent in agents for name in declared(agent, "tagged")))
    for name in names:
        if not isinstance(name, str) or not name.isidentifier():
            raise InputError(f"tagged has {name!r}: a tag's name must be one that an attribute could have")
    return names


class Probes:
    """The columns that a run's agents ask for, and the objects that fill them in.

    Attributes:
        logged: The columns of the markets' and mechanisms' attributes.
        by_round: Those, and then the columns of their `tags`.
        by_seat: The columns of `bids`.
        seat_tags: The bidders' tags.
        readers: For each bidder, what reads its attributes.
    """

    def __init__(self, agents: Agents, keeps_rounds: bool) -> None:
        self._agents, self._keeps_rounds = agents, keeps_rounds
        self._taken = TAKEN_NAMES | ({"quality"} if agents.facts[0].qualities else set())
        self.logged: list[str] = []
        self.by_seat: list[str] = []
        self._state: list[dict[int, tuple[str, int, str]]] = []
        self._by_bidder: list[dict[int, tuple[str, int, str]]] = []
        for name, seller in zip(agents.seller_names, agents.sellers, strict=True):
            self._add_seller(seller, re.sub(r"\W", "_", name) + "_" if len(agents.sellers) > 1 else "")
        self.by_round = list(self.logged)
        self.tags = _tags([each for seller in agents.sellers for each in (seller.market, seller.mechanism)])
        self._tag_places = [self._add_column(self.by_round, "tag", name) for name in self.tags]
        self.seat_tags = _tags([bidder for bidder in agents.bidders if bidder.tagged])
        self._seat_tag_places = [self._add_column(self.by_seat, "tag", name) for name in self.seat_tags]
        self._paths = [_logged(type(each).__name__, each) if each.logged else () for each in agents.bidders]
        ends = dict.fromkeys(path.rpartition(".")[2] for each in dict.fromkeys(self._paths) for path in each)
        self._places = {name: self._add_column(self.by_seat, "bidder", name) for name in ends}
        self.reads_bidders = keeps_rounds and bool(ends)
        self.readers = self.readers_of(agents.bidders)

    def _add_column(self, columns: list[str], owner: str, path: str, prefix: str = "") -> int:
        """Name a column after its attribute, with the owner in front if that is taken. Return its place."""
        name = prefix + path.rpartition(".")[2]
        while name.lower() in self._taken or name.lower() in map(str.lower, columns):
            name, path = f"{prefix}{owner}_{path}".replace(".", "_"), f"{owner}_{path}"
        columns.append(name)
        return len(columns) - 1

    def _add_seller(self, seller: Any, prefix: str) -> None:
        self._state.append({})
        self._by_bidder.append({})
        for owner in ("market", "mechanism"):
            agent = getattr(seller, owner)
            for at, path in enumerate(_logged(owner, agent)):
                self._state[-1][self._add_column(self.logged, owner, path, prefix)] = owner, at, path
            for at, path in enumerate(declared(agent, "logged_by_bidder")):
                if np.shape(_read(owner, agent, path)) != (self._agents.population,):
                    raise InputError(
                        f"{owner}.{path} is logged by bidder, so it must be an array with an entry for each"
                    )
                self._by_bidder[-1][self._add_column(self.by_seat, owner, path, prefix)] = owner, at, path

    def _note(self, place: int) -> str:
        return f"sale.notes[seat * {len(self.by_seat)} + {place}]"

    def _each_seat(self, reads: dict[int, str]) -> list[str]:
        lines = [f" {self._note(place)} = 1.0 * {read}" for place, read in reads.items()]
        return ["for seat in range(len(sale.bidders)):", *lines] if lines and self._keeps_rounds else []

    def readers_of(self, bidders: Sequence[object]) -> tuple[Any, ...]:
        """Return what reads each of the bidders, or their stand-ins."""
        reader_class = functools.cache(self._reader_class)
        pairs = zip(self._paths, bidders, strict=True) if self.reads_bidders else ()
        return tuple(
            _made(reader_class(paths, isinstance(each, StandIn)), bidder=each) for paths, each in pairs
        )

    def _reader_class(self, paths: tuple[str, ...], copied: bool) -> type:
        reads = {
            path.rpartition(".")[2]: f"1.0 * self.bidder.{f'copied[{at}]' if copied else path}"
            for at, path in enumerate(paths)
        }
        lines = (f"{self._note(place)} = {reads.get(name, 'nan')}" for name, place in self._places.items())
        return _class_of(("read(self, sale, seat)", tuple(lines)))

    def tag_carrier(self) -> Any:
        """Return what copies tags to an array of its own and back, if there are any."""
        methods = []
        for whose, names in (("", self.tags), ("_seats", self.seat_tags)):
            pairs = [(f"self.carried[{at}]", f"tags.{name}") for at, name in enumerate(names)]
            methods.append((f"put{whose}(self, tags)", tuple(f"{place} = {tag}" for place, tag in pairs)))
            methods.append((f"get{whose}(self, tags)", tuple(f"{tag} = {place}" for place, tag in pairs)))
        most = max(len(self.tags), len(self.seat_tags))
        return _made(_class_of(*methods), carried=view(np.zeros(most))) if most else None

    def logged_by(self, seller: int) -> tuple[int, int]:
        """Return where one seller's columns start and stop in `logged`."""
        return min(self._state[seller], default=0), max(self._state[seller], default=-1) + 1

    def of_seller(self, seller: int, market: object, mechanism: object) -> Any:
        """Return what reads one seller's market and mechanism, or their stand-ins, and its rounds' tags."""
        owners = {"market": market, "mechanism": mechanism}

        def read(owner: str, at: int, path: str, copied: str) -> str:
            return f"self.{owner}.{f'{copied}[{at}]' if isinstance(owners[owner], StandIn) else path}"

        state = [
            f"sale.state[{place}] = 1.0 * {read(*each, 'copied')}"
            for place, each in self._state[seller].items()
        ]
        by_bidder = {
            place: f"{read(*each, 'copied_by_bidder')}[sale.bidders[seat]]"
            for place, each in self._by_bidder[seller].items()
        }
        tags = [
            f"sale.state[{at}] = sale.item.tags.{name}"
            for at, name in zip(self._tag_places, self.tags, strict=True)
        ]
        seat_tags = {
            at: f"sale.tags[seat].{name}"
            for at, name in zip(self._seat_tag_places, self.seat_tags, strict=True)
        }
        cls = _class_of(
            ("read(self, sale)", (*state, *self._each_seat(by_bidder))),
            ("read_tags(self, sale)", (*tags, *self._each_seat(seat_tags))),
            ("clear_tags(self, tags)", tuple(f"tags.{name} = nan" for name in self.tags)),
            ("clear_seat_tags(self, tags)", tuple(f"tags.{name} = nan" for name in self.seat_tags)),
        )
        return _made(cls, **owners)
