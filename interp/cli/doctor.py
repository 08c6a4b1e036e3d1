"""`interp doctor`."""

import textwrap
from dataclasses import asdict

import typer

from interp.cli.flags import Json, with_settings
from interp.settings import DOCTOR_GROUPS, Settings
from interp.text import printable

app = typer.Typer()

_VERDICTS = {True: "ok", False: "FAILED", None: ""}
_WIDTH = 110


@app.command(rich_help_panel="Measure", epilog="Example: interp doctor --model llama-3-8b --dataset nq --limit all")
@with_settings(*DOCTOR_GROUPS)
def doctor(settings: Settings, json: Json = False) -> None:
    """Check a model on this machine in about a minute: its memory, its exactness and its speed."""
    from interp.doctor.checkup import check_up
    from interp.views.terminal.printing import print_json

    findings = []
    for finding in check_up(settings):
        findings.append(finding)
        if not json:
            opening = f"{finding.topic:13}{_VERDICTS[finding.passed]:8}"
            text = printable(finding.text)
            print(textwrap.fill(text, _WIDTH, initial_indent=opening, subsequent_indent=" " * len(opening)), flush=True)
    passed = all(finding.passed is not False for finding in findings)
    if json:
        print_json({"passed": passed, "findings": [asdict(finding) for finding in findings]})
    if not passed:
        raise typer.Exit(1)
