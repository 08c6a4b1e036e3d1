"""The pages that teach by example run as they are written."""

import re
from pathlib import Path

import pytest

from tests.browser import chromium

DOCS = Path(__file__).parents[1] / "docs"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("page", "printed"),
    [("inside.md", "significant"), ("extending.md", "recall-first"), ("accounts.md", "heads_from_rest")],
)
def test_the_code_of_a_page_runs(page, printed, model_folder, tmp_path, monkeypatch, capsys):
    code = "\n".join(re.findall(r"(?s)```python\n(.*?)```", (DOCS / page).read_text()))
    if "save_figure" in code:
        chromium()
    monkeypatch.chdir(tmp_path)
    exec(code.replace('"smollm2-135m"', repr(model_folder)).replace("limit=80", "limit=3"), {"__name__": "__main__"})
    assert printed in capsys.readouterr().out
