"""Show users' text as text."""


def printable(text: object) -> str:
    """Spell out the characters that a terminal would obey or hide, such as an escape or a new line."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in str(text))
