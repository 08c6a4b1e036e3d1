"""Filling the pages' templates."""

from collections.abc import Mapping, Sequence
from functools import cache
from importlib import resources
from typing import Any

import jinja2
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from interp.results.comparison import ComparisonTables
from interp.results.run import RunTables
from interp.views.findings import findings
from interp.views.measures import own_views
from interp.views.page.explorer import explorer
from interp.views.studies.exhibit import Exhibit
from interp.views.tables import accounts, answers, causes, comparisons, measures, probes

_TABLES = {"probes": probes, "answers": answers, "causes": causes, "measures": measures, "accounts": accounts}


def page(run: RunTables, examples: Sequence[str] = ()) -> str:
    """A run's report.html. The template also calls the `plot_` methods of `Run`."""
    title = f"{run.model_name} on {run.manifest['data']['name']}"
    values = {"run": run, "findings": findings(run), "explorer": explorer(run, examples), "own": own_views(run)}
    return _page("page.html", title, **values, **_TABLES)


def comparison_page(comparison: ComparisonTables[Any]) -> str:
    values = {"tables": comparisons.all_tables(comparison), "own": comparison._shared_measures}
    return _page("comparison.html", " against ".join(comparison.runs), comparison=comparison, **values)


def exhibits_page(title: str, exhibits: Sequence[Exhibit], pages: Mapping[str, str]) -> str:
    return _page("study.html", title, exhibits=exhibits, pages=pages)


def comparison_summary(comparison: ComparisonTables[Any]) -> str:
    """What a notebook shows of a comparison."""
    parts: Any = _template("parts.html").module
    tables = "".join(map(parts.table, comparisons.all_tables(comparison)))
    return f'<div class="tex2jax_ignore mathjax_ignore">{tables}</div>'


def notebook_summary(run: RunTables) -> str:
    return _template("summary.html").render(run=run, findings=findings(run), own=own_views(run), **_TABLES)


def _page(name: str, title: str, **values: Any) -> str:
    def plot(id_: str, figure: Any) -> Markup:
        config = {"displaylogo": False, "responsive": True}
        return Markup(figure.to_html(include_plotlyjs=False, full_html=False, div_id=id_, config=config))

    return _template(name).render(title=title, plot=plot, plotly=Markup(get_plotlyjs()), **values)


@cache
def _template(name: str) -> jinja2.Template:
    loader = jinja2.FunctionLoader(lambda file: (resources.files(__package__) / file).read_text(encoding="utf-8"))
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    return environment.get_template(name)
