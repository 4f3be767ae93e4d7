"""Answers for a notebook. Every name and value is escaped; colours suit light and dark themes."""

from collections.abc import Iterator
from html import escape

from orand.display.cells import columns_of, facts_of, printable, row_count
from orand.display.reports import report_of, verdict
from orand.model.answers import Answer
from orand.model.report import Shown, Table

MOST_ROWS = 200
MOST_COLUMNS = 40


def render(result: Shown) -> str:
    """Return a result's status, facts and tables as HTML."""
    report = report_of(result)
    parts = [f"<p>{escape(verdict(result))}</p>"] if isinstance(result, Answer) else []
    if report.facts:
        rows = (
            f"<tr>{_cell('th', label)}{_cell('td', value)}</tr>"
            for label, value in facts_of(report).items()
        )
        parts.append(f"<table>{''.join(rows)}</table>")
    for table in report.tables:
        parts += _table(table)
    # The classes keep MathJax from reading a name between two dollar signs as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _table(table: Table) -> Iterator[str]:
    shown = min(row_count(table), MOST_ROWS)
    columns = columns_of(table, shown, MOST_COLUMNS)
    yield "<table>"
    if table.title:
        yield f"<caption>{escape(table.title)}</caption>"
    headings = "".join(_cell("th", column.heading, column.numeric) for column in columns)
    yield f"<thead><tr>{headings}{'<th></th>' if table.bar else ''}</tr></thead><tbody>"
    for row, texts in enumerate(zip(*(column.cells(slice(0, shown)) for column in columns))):
        bar = _bar(table.columns[table.bar][row]) if table.bar else ""
        cells = (_cell("td", text, column.numeric) for column, text in zip(columns, texts))
        yield f"<tr>{''.join(cells)}{bar}</tr>"
    yield "</tbody></table>"
    if (shown, len(columns)) != (row_count(table), len(table.columns)):
        yield (
            f"<p>Of {row_count(table):,} rows and {len(table.columns):,} columns, the first "
            f"{shown} and {len(columns)} are shown; <code>to_pandas()</code> has all.</p>"
        )


def _cell(tag: str, text: str, right: bool = False) -> str:
    side = "right" if right else "left"
    return f'<{tag} style="text-align:{side}">{escape(printable(text))}</{tag}>'


def _bar(share: float | None) -> str:
    style = f"width:{100 * min(share or 0, 1):.1f}%;height:0.9em;background:#4c8fd0"
    return f'<td style="width:10em;min-width:10em"><div style="{style}"></div></td>'
