"""Put Numba's reports in plain words, with a remedy."""

import re

from numba.core.errors import NumbaError

from .allowed import REWRITE

# The first pattern that a report's cause matches gives the wording.
_WORDINGS = {
    r"^(\w+\.\w+ (is|does|cannot) .*|.* list of mixed classes.*)": r"\1",
    r"Untyped global name '(\w+)'.*<class 'type'>": (
        r"it uses the class \1; make objects in start, and read a class's constants through self"
    ),
    r"Untyped global name '(\w+)'": (
        r"it uses \1, which is not a number, an array or a plain function; "
        "in start, put the numbers that it needs in attributes"
    ),
    r"name '(\w+)' is not defined": r"\1 is not defined; import or define it",
    r"(set|del)item\(constant|'\w+' of type constant|'(append|pop|extend)' of type": (
        "it changes a lasting list or dict, or calls one's methods; use a NumPy array"
    ),
    r"setitem\(readonly": ("it writes to a global or read-only array; keep a copy of that in an attribute"),
    r"STORE_GLOBAL": "it assigns a global; use an attribute",
    r"IMPORT_NAME": "it imports a module; do that at the top of the file",
    r"FORMAT_|BUILD_STRING": "it builds a string; use fixed strings",
    r"Cannot capture|make_function": "it passes a lambda or an inner function; write a loop",
    r"Cannot unify .* for '([A-Za-z_]\w*)": r"it keeps values of different types in \1; use two variables",
    r"Can(not|'t) unify": "it gives values of different types on different paths; keep to one type",
    r"Cannot infer the type of variable '([A-Za-z_]\w*)": r"\1 has no clear type; give it a first entry",
    r"function getattr>": "it calls getattr; give the attribute a first value in start, and read it plainly",
    r"function (static_)?[gs]etitem>": f"it uses a subscript that only Python takes; {REWRITE}",
    r"Unknown attribute '(\w+)'": rf"it uses .\1, which only Python has; {REWRITE}",
    r"unsupported NumPy function '([\w.]+)'": rf"it calls \1, which only Python has; {REWRITE}",
    r"Function\(<(?:built-in function|function|ufunc|class) '?(?:npy_|np_|array_)?([\w.]+)": (
        rf"it uses \1 with arguments that only Python takes; {REWRITE}"
    ),
    r"too many positional|missing a required|unexpected keyword|too many arguments": (
        "it calls a function with arguments that do not fit; check the call"
    ),
}


def cause_of(error: Exception) -> str:
    """Pick the cause and its line out of a long report."""
    lines = [line.strip() for line in re.sub(r"\x1b\[\d*m", "", str(error)).splitlines()]
    lines = [line for line in lines if line and not line.startswith("Failed in ")] or [repr(error)]
    cause = f"{lines[0]} {lines[1].lstrip('> ')}" if lines[0].endswith(":") and lines[1:] else lines[0]
    matches = ((re.search(pattern, cause), wording) for pattern, wording in _WORDINGS.items())
    unknown = f'it does what only Python can ("{cause}"); {REWRITE}'
    plain = next((match.expand(wording) for match, wording in matches if match), unknown)
    if isinstance(error, NumbaError) and error.loc and error.loc.line:
        return f"{plain} (line {error.loc.line})"
    place = re.search(r'(?:", line |\.py \()(\d+)', str(error))
    return f"{plain} (line {place[1]})" if place else plain
