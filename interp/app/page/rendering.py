"""Filling the pages' templates."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from markupsafe import Markup
from plotly.offline import get_plotlyjs

from interp.accounts import text_tables as accounts
from interp.app import comparison_text as comparisons
from interp.app import sections
from interp.app.comparison_tables import ComparisonTables
from interp.app.findings import findings
from interp.app.glossary import TERMS
from interp.app.headline import changes_to_the_model, headline
from interp.app.log_comparison import log_claims
from interp.app.page.explorer import explorer
from interp.app.page.notebook import lit_responses
from interp.app.repeating import commands_of
from interp.app.run_tables import RunTables
from interp.citations import text_tables as citations
from interp.display.page.rendering import link_to, template
from interp.display.sections import TableNames
from interp.probes.measure_view import own_views
from interp.probes.text_tables import causes, measures
from interp.probes.text_tables import scores as probes
from interp.runs.answers import text_tables as answers

PAGE = "report.html"
_TABLES = {"probes": probes, "answers": answers, "causes": causes, "measures": measures, "accounts": accounts}


def page(run: RunTables, examples: Sequence[str] = ()) -> str:
    """A run's report.html."""
    return page_of(
        __package__,
        "page.html",
        f"{run.model_name} on {run.manifest['data']['name']}",
        run=run,
        headline=headline(run),
        changes=changes_to_the_model(run),
        findings=findings(run),
        explorer=explorer(run, examples),
        sections=sections.of_a_run(run),
        commands=commands_of(run),
    )


def comparison_page(comparison: ComparisonTables[Any], folder: Path = Path()) -> str:
    """It links to each run's own page, from the `folder` that it is written to."""
    pages = {name: link_to(run.path / PAGE, folder) for name, run in comparison.runs.items()}
    return page_of(
        __package__,
        "comparison.html",
        " against ".join(comparison.runs),
        comparison=comparison,
        claims=list(log_claims(comparison)),
        headlines={name: headline(run)[:1] for name, run in comparison.runs.items()},
        pages={name: link for name, link in pages.items() if link},
        sections=sections.of_a_comparison(comparison),
    )


def comparison_summary(comparison: ComparisonTables[Any]) -> str:
    """What a notebook shows of a comparison."""
    parts: Any = template(__package__, "parts.html").module
    tables = "".join(map(parts.table, comparisons.all_tables(comparison)))
    return f'<div class="tex2jax_ignore mathjax_ignore">{tables}</div>'


def notebook_summary(run: RunTables) -> str:
    values = {"headline": headline(run), "findings": findings(run), "own": own_views(run), "lit": lit_responses(run)}
    return template(__package__, "summary.html").render(run=run, citations=citations, **values, **_TABLES)


def page_of(package: str, name: str, title: str, **values: Any) -> str:
    """The template of that name and package, with what the frame of every page needs."""
    terms = [{"pattern": term.pattern, "meaning": term.meaning} for term in TERMS]
    shared = {"plotly": Markup(get_plotlyjs()), "terms": terms, "name_of": TableNames(), "pages": {}}
    return template(package, name).render(title=title, **shared | values)
