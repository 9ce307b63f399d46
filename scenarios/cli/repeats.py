"""Refusing a repeated option, of which the parser would keep only the last."""

from collections import Counter
from typing import Any

from typer.core import TyperGroup


class Commands(TyperGroup):
    """Checks the arguments of whichever command is chosen."""

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, command, rest = super().resolve_command(ctx, args)
        if command is not None:
            _refuse_repeats(command, command.context_class(command, ctx, name), list(rest))
        return name, command, rest


def _refuse_repeats(command: Any, context: Any, arguments: list[str]) -> None:
    *_, given = command.make_parser(context).parse_args(arguments)
    for option, times in Counter(given).items():
        if times > 1 and not option.multiple:
            context.fail(f"{option.opts[0]} is given {times} times: give it once")
