"""`interp account`."""

from functools import partial

import typer

from interp.accounts.settings import AccountSettings
from interp.display.flags import MEASURE, Details, Json, Out, with_settings

app = typer.Typer()


@app.command(rich_help_panel=MEASURE, epilog="Example: interp account --dataset demo --limit 15 --known")
@with_settings(AccountSettings)
def account(
    settings: AccountSettings, context: typer.Context, out: Out = None, json: Json = False, details: Details = False
) -> None:
    """Say where each answer came from: which heads and FFNs chose it, and from which words they read it."""
    from interp.accounts import compute, views
    from interp.display.run_printer import RunPrinter
    from interp.runs.engine.workspace import Inputs

    work = partial(compute.account, settings.for_the_run(), out and out.expanduser(), Inputs())
    printer = RunPrinter(context.obj, json, details)
    printer.run_and_print(work, views.print_summary, views.print_results)
    printer.suggest("open the page. For the answers that it writes, run `interp eval`; for one, `interp explain`.")
