"""The manual is true: its snippets run as they are written, its generated pages are fresh, and its links hold."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import interp
from interp.model.names import SHORT_NAMES
from interp.model.settings import DEFAULT_MODEL
from tests.browser import chromium
from tests.steered import steering_for

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
GUIDES = sorted(path.relative_to(ROOT).as_posix() for path in DOCS.glob("guides/*.md"))


def snippets(page):
    """Each block's language and code. A comment marks those that take a GPU, a download or many minutes."""
    blocks = re.findall(r"(?s)(<!-- long -->\n)?```(sh|python)\n(.*?)```", page.read_text())
    return [(language, code) for is_long, language, code in blocks if not is_long]


@pytest.mark.slow
@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md", *GUIDES])
def test_the_snippets_of_a_page_that_teaches_run(page, cli, model_folder, tmp_path, monkeypatch):
    for name in (DEFAULT_MODEL.lower(), "smollm2-360m", "smollm2-135m"):
        monkeypatch.setitem(SHORT_NAMES, name, model_folder)
    steering_for(interp.load_model(model_folder), tmp_path / "steerings/memory")  # what the long fit would leave
    names, ran = {"__name__": "__main__"}, 0
    for language, code in snippets(ROOT / page):
        if language == "python":
            exec(code, names)
            ran += 1
        for line in code.splitlines() if language == "sh" else ():
            program, *arguments = shlex.split(line, comments=True)
            if program == "make":
                assert f"\n{arguments[0]}:" in (ROOT / "Makefile").read_text()
            elif program != "source":
                done = cli(*arguments)
                assert (program, done.returncode) == ("interp", 0), (line, done.stderr)
                ran += 1
    assert ran


@pytest.mark.slow
@pytest.mark.parametrize(
    ("page", "printed"),
    [
        ("inside.md", "significant"),
        ("sites.md", "Head 1.0"),
        ("accounts.md", "heads_from_rest"),
    ],
)
def test_the_code_of_a_page_runs(page, printed, model_folder, tmp_path, monkeypatch, capsys):
    code = "\n".join(code for language, code in snippets(DOCS / page) if language == "python")
    if "save_figure" in code:
        chromium()
    monkeypatch.chdir(tmp_path)
    exec(code.replace('"smollm2-135m"', repr(model_folder)).replace("limit=80", "limit=3"), {"__name__": "__main__"})
    assert printed in capsys.readouterr().out


def test_every_command_in_the_manual_has_flags_that_exist():
    from typer.main import get_command

    from interp.app.cli import app

    pages = [ROOT / "README.md", *DOCS.glob("*.md"), *DOCS.glob("guides/*.md")]
    lines = [line for page in pages for line in re.findall(r"(?m)^interp [a-z]+ .*--.*", page.read_text())]
    assert len(lines) > 50
    for line in lines:
        command, words = get_command(app), shlex.split(line, comments=True)[1:]
        while words and words[0] in getattr(command, "commands", {}):
            command = command.commands[words.pop(0)]
        known = {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= known, line


def test_the_generated_pages_are_fresh():
    for path, content in runpy.run_path(str(DOCS / "reference.py"))["pages"]().items():
        assert path.read_text() == content, "Run: make docs"


@pytest.mark.slow
def test_the_manual_builds_with_every_link_and_every_page(tmp_path):
    (tmp_path / "build/manual").mkdir(parents=True)
    for name in re.search(r"cp -R (.*) build/manual", (ROOT / "Makefile").read_text())[1].split():
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, tmp_path / "build/manual" / name)
    contents = Path(shutil.copy(ROOT / "mkdocs.yml", tmp_path)).read_text()
    built = subprocess.run([sys.executable, "-m", "mkdocs", "build", "--strict"], cwd=tmp_path, capture_output=True)
    assert built.returncode == 0, built.stderr.decode()
    assert [page for page in DOCS.rglob("*.md") if page.relative_to(ROOT).as_posix() not in contents] == []


def test_every_committed_figure_is_in_the_manual():
    manual = " ".join(page.read_text() for page in [ROOT / "README.md", *DOCS.rglob("*.md")])
    files = [path.relative_to(ROOT).as_posix() for path in ROOT.glob("figures/*/*")]
    assert files
    assert [name for name in files if name not in manual] == []
