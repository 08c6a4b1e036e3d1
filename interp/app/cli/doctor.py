"""`interp doctor`."""

import textwrap
from dataclasses import asdict

import typer

from interp.app.settings import DoctorSettings
from interp.core.text import printable
from interp.display.flags import MEASURE, Json, with_settings

app = typer.Typer()

_VERDICTS = {True: "ok", False: "FAILED", None: ""}
_WIDTH = 110


@app.command(rich_help_panel=MEASURE, epilog="Example: interp doctor --model llama-3-8b --dataset nq --limit all")
@with_settings(DoctorSettings)
def doctor(settings: DoctorSettings, json: Json = False) -> None:
    """Check a model on this machine in about a minute: its memory, its exactness and its speed."""
    from interp.app.doctor.checkup import check_up
    from interp.display.terminal import print_json

    findings = []
    for finding in check_up(settings.for_the_run()):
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
