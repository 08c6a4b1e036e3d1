"""Rebuild figures/accounts/ from two folders of `interp account` and `interp pks`. No model is loaded."""

import argparse
from pathlib import Path

import plotly.graph_objects as go

import interp
from interp.accounts.summaries import ACCOUNT_PARTS
from interp.accounts.text_tables import shown_parts
from interp.display.figures.chart import Panel, chart
from interp.display.figures.images import write_images
from interp.display.figures.marks import Bars
from interp.display.figures.series import Series
from interp.display.figures.style import titled


def known_against_invented(known: interp.Run, invented: interp.Run) -> go.Figure:
    series = []
    for shade, (label, run) in enumerate({"well-known facts": known, "invented facts": invented}.items()):
        parts = shown_parts(run.account()).query("condition == 'counter-all'")
        series.append(Series(label, shade, parts.assign(part=parts["part"].map(ACCOUNT_PARTS))))
    figure = chart([Panel(Bars("part"), [one.with_count() for one in series], "True − false answer (logits)")])
    note = f"{known.model_name}. The parts add up to the total. Error bars are 95% intervals over questions."
    return titled(figure, "What chooses the answer when every passage is false", note)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("demo", type=Path, help="the run on demo, made with --known")
    parser.add_argument("invented", type=Path, help="the run on demo-invented")
    parser.add_argument("--format", default="png", choices=["png", "svg", "pdf"])
    parser.add_argument("--out", default=Path("figures/accounts"), type=Path)
    arguments = parser.parse_args()
    try:
        demo = interp.open_run(arguments.demo)
        invented = interp.open_run(arguments.invented)
        known = demo.only(demo.answers().query("known == 'known'")["example_id"])
        figures = {
            "sources": known_against_invented(known, invented),
            "waterfall": known.plot_account(),
            "heads": known.plot_account_heads(),
            "lens": known.plot_logit_lens(),
            "pks-invented": invented.plot_pks(by="token"),
        }
        write_images({arguments.out / f"{name}.{arguments.format}": figure for name, figure in figures.items()})
    except interp.InterpError as error:
        parser.exit(2, f"{error}\n")
    print(arguments.out)
