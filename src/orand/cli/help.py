"""Commands that list their options in sections, and say where a stray argument belongs."""

import os
from typing import Any

import click


class SectionOption(click.Option):
    def __init__(self, *names: Any, section: str, **settings: Any) -> None:
        super().__init__(*names, **settings)
        self.section = section


_OPTIONS_BY_SUFFIX = {".evid": "--evidence", ".csv": "--rows", ".query": "--query"}


class SectionedCommand(click.Command):
    allow_extra_args = True

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        extra = super().parse_args(ctx, args)
        for word in () if ctx.resilient_parsing else (*extra, *ctx.params.get("variables", ())):
            option = _OPTIONS_BY_SUFFIX.get(os.path.splitext(word)[1].lower())
            if option and os.path.isfile(word) and self._has(option):
                ctx.fail(f"{word} goes after {option}")
            if word in extra:
                hint = "; evidence goes after --given" * ("=" in word and self._has("--given"))
                ctx.fail(f"{word!r} is one argument too many{hint}")
        return extra

    def _has(self, option: str) -> bool:
        return any(option in parameter.opts for parameter in self.params)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Options": []}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (line := parameter.get_help_record(ctx)):
                sections.setdefault(getattr(parameter, "section", "Options"), []).append(line)
        for title, lines in sections.items():
            with formatter.section(title):
                formatter.write_dl(lines, col_max=22)
