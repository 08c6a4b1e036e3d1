"""A command prints its finding, one table or chart, and its page. --details prints the rest."""

import io
import math

import pytest
from rich.console import Console

from interp.display.column_chart import print_column_chart
from tests import tiny
from tests.detection.test_detector import OTHERS

pytestmark = pytest.mark.filterwarnings("ignore::interp.DataWarning")
SCREEN = 40  # lines
FEW = ["--limit", "4", "--max-new-tokens", "3"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        *([name, *FEW] for name in ("pks", "css", "attention", "eval", "account", "patch", "attribute", "cite")),
        ["patch", "--over", "heads", *FEW],
        ["eval", "--method", "ralm,instructrag,ideal-rag", *FEW],
        ["detect", "score", "--dataset", "log.jsonl"],
    ],
    ids=lambda command: " ".join(map(str, command[:3])),
)
def test_a_command_fits_a_screen_and_details_has_more(cli, model_folder, tmp_path, command):
    tiny.write_jsonl(tmp_path / "log.jsonl", OTHERS)
    arguments = [*command, "--model", model_folder, "--out", "run"]
    for asked in (arguments, ["report", "run"]):
        short, whole = cli(*asked), cli(*asked, "--details")
        assert (short.returncode, whole.returncode) == (0, 0), short.stderr
        lines = short.stdout.splitlines()
        assert len(lines) <= SCREEN, short.stdout
        assert len(lines) < len(whole.stdout.splitlines())
        assert sum(line.startswith("───") for line in lines) <= 1
        assert "Page: run/report.html" in lines[-2:]


@pytest.mark.slow
def test_the_demo_says_what_to_run_next(cli, model_folder):
    assert "`interp eval`" in cli("account", *FEW, "--model", model_folder).stdout.splitlines()[-1]


def test_columns_rise_and_fall_in_proportion():
    out = Console(file=io.StringIO(), width=80)
    print_column_chart(out, "Title", [0.6, 0.3, 0, math.nan, -0.4], [True, False, False, False, False])
    assert [line[10:].rstrip() for line in out.file.getvalue().splitlines()[2:]] == [
        "█",
        "█ ▄",
        "█ █",
        "* ─ ─   ─",
        "        █",
        "        █",
        "0",
    ]
