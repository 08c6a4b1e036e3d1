"""report.html: one file that needs no network."""

from collections.abc import Mapping, Sequence
from functools import cache
from importlib import resources
from typing import TYPE_CHECKING, Any

import jinja2
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from interp.views.findings import findings
from interp.views.page.explorer import explorer
from interp.views.tables import answers as answer_sheets
from interp.views.tables import causes as causal_sheets
from interp.views.tables import comparisons as comparison_sheets
from interp.views.tables import probes as sheets

if TYPE_CHECKING:
    from interp.results.comparison import Comparison
    from interp.results.run import Run
    from interp.views.studies.exhibit import Exhibit

_SHEETS = {"sheets": sheets, "answer_sheets": answer_sheets, "causal_sheets": causal_sheets}


@cache
def _template(name: str) -> jinja2.Template:
    loader = jinja2.FunctionLoader(lambda file: (resources.files(__package__) / file).read_text(encoding="utf-8"))
    return jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    ).get_template(name)


def _page(name: str, title: str, **values: Any) -> str:
    def plot(id_: str, figure: Any) -> Markup:
        config = {"displaylogo": False, "responsive": True}
        return Markup(figure.to_html(include_plotlyjs=False, full_html=False, div_id=id_, config=config))

    return _template(name).render(title=title, plot=plot, plotly=Markup(get_plotlyjs()), **values)


def page(run: "Run", examples: Sequence[str] = ()) -> str:
    title = f"{run.model_name} on {run.manifest['data']['name']}"
    return _page("page.html", title, run=run, findings=findings(run), explorer=explorer(run, examples), **_SHEETS)


def comparison_page(comparison: "Comparison") -> str:
    tables = comparison_sheets.all_tables(comparison)
    return _page("comparison.html", " against ".join(comparison.runs), comparison=comparison, tables=tables)


def exhibits_page(title: str, exhibits: Sequence["Exhibit"], pages: Mapping[str, str]) -> str:
    return _page("study.html", title, exhibits=exhibits, pages=pages)


def comparison_summary(comparison: "Comparison") -> str:
    parts: Any = _template("parts.html").module
    tables = "".join(map(parts.table, comparison_sheets.all_tables(comparison)))
    return f'<div class="tex2jax_ignore mathjax_ignore">{tables}</div>'


def notebook_summary(run: "Run") -> str:
    return _template("summary.html").render(run=run, findings=findings(run), **_SHEETS)
