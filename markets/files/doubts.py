"""Finding names that may not be one good each. A bid for such a name would escape its rivals.

Each function returns what is wrong with a cell that has the name, in words that follow the cell.
"""

import re

from .text import option, quoted, some

_JOINT = re.compile(r"(?i)\s+(?:and|or)\s+|\s*[^\w\s]+\s*")


def respellings(goods: list[str]) -> dict[str, str]:
    """Find the names that may be another good's, such as "lot 01" beside "Lot1"."""
    spellings: dict[tuple[str, ...], str] = {}
    firsts = {name: spellings.setdefault(_bare(name), name) for name in goods}
    return {
        name: f"has {quoted(name)}, and another has {quoted(first)}. Correct it"
        for name, first in firsts.items()
        if first != name
    }


def run_together(goods: list[str]) -> dict[str, str]:
    """Find the names that other goods show may be several, such as AB or A/B beside A."""
    known, doubts = set(goods), {}
    for name in goods:
        capitals = list(name) if name.isalpha() and name.isupper() else []
        words = re.split(r"[\s_]+|(?<=[a-z\d])(?=[A-Z])", name)
        # York does not make New York two goods.
        for parts, enough in ((capitals, any), (_JOINT.split(name), any), (words, all), (list(name), all)):
            if (
                len(set(parts)) == len(parts) > 1
                and not name.isdecimal()
                and enough(map(known.__contains__, parts))
            ):
                doubts[name] = (
                    f"has {quoted(name)}, which may be one good or the goods {some(parts)}. Correct it"
                )
    return doubts


def never_parted(goods: list[str]) -> dict[str, str]:
    """Find the names that may be several goods, where no cell shows how a list of them would be written."""
    return {
        name: "may be several goods, since no cell shows what parts them. Put commas between goods, say "
        f"{option('goods_separator', ',')} if each cell is one good"
        for name in goods
        if not re.fullmatch(r".|[^\W\d_]+\d+", name)
        and not (name.isalpha() and (name.istitle() or (name.islower() and len(name) > 3)))
    }


def _bare(name: str) -> tuple[str, ...]:
    """Return a name's letters and numbers, without the zeros that spreadsheets add and drop."""
    parts = re.findall(r"\d+|[^\W_]", re.sub(r"^(\d+)\.0$", r"\1", name.casefold()))
    return tuple(part.lstrip("0") for part in parts) or (name,)
