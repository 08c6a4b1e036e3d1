"""Ordinary tasks on the page, in a real browser: from finding an example to taking a figure into a paper."""

import csv
import io
import json
import re
import xml.etree.ElementTree as ElementTree

import pandas as pd
import pytest

import interp
from tests import tiny
from tests.browser import column, downloaded, drawn, opened, settle
from tests.display.test_export import compiled
from tests.scripted import scripted_run

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::interp.DataWarning")]
QUIET = {"progress": False}
OPENED = "The Varnholt Bridge opened in 1931."
WRONG = "The Varnholt Bridge opened in 1913."


@pytest.fixture(scope="module")
def answered(model, tmp_path_factory):
    return scripted_run(model, tmp_path_factory.mktemp("answered"), ["Lyon"] * 24 + ["Paris"] * 6).write_report()


@pytest.fixture(scope="module")
def accounted(model, tmp_path_factory):
    return interp.account("demo", model, limit=6, max_new_tokens=2, out=tmp_path_factory.mktemp("accounts"), **QUIET)


def log_of(wrong):
    """Twelve questions, of which those numbers get a wrong year."""
    return [
        {
            "request_id": f"r{number}",
            "question": f"When did bridge {number} open?",
            "passages": [OPENED],
            "response": " ".join([WRONG if number in wrong else OPENED, *[OPENED] * (12 if number == 0 else 0)]),
            "latency": 0.1234567 + number,
            "ticket": 2**60 + number,
            **{f"tag{place}": f"t{place}-{number % 3}" for place in range(10)},
        }
        for number in range(12)
    ]


@pytest.fixture(scope="module")
def logs(model_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    for name, wrong in (("before", {0, 1}), ("after", {1, 2, 3, 4, 5, 6, 7, 8, 9})):
        file = tiny.write_jsonl(folder / f"{name}.jsonl", log_of(wrong))
        interp.detect(dataset=file, model=model_folder, out=folder / name, **QUIET)
    return [interp.open_run(folder / name) for name in ("before", "after")]


def unfold(page):
    page.locator("details").evaluate_all("all => all.forEach((one) => (one.open = true))")


def on_screen(page):
    return page.inner_text("#example h3"), page.inner_text("#list tr[aria-current]")


def test_the_address_opens_what_is_on_screen_after_every_step(answered):
    steps = [
        lambda page: page.select_option("[name=gives]", index=2),
        lambda page: page.click("#list th >> text=Id"),
        lambda page: page.click("#list th >> text=Id"),
        lambda page: page.locator("#list tbody tr").nth(2).click(),
        lambda page: page.click("#contents a >> text=Answers"),
        lambda page: page.click("#clear"),
        lambda page: page.fill("#filters input", "city 1"),
        lambda page: page.click("#contents a >> text=Examples"),
    ]
    seen = set()
    with opened(answered) as page:
        for step in steps:
            step(page)
            page.wait_for_timeout(100)
            other = page.context.browser.new_page()
            other.goto(page.url)
            settle(other)
            assert on_screen(other) == on_screen(page), page.url
            assert column(other, "Id") == column(page, "Id")
            seen.add(on_screen(page))
            other.close()
    assert len(seen) > 3


def test_a_clicked_example_is_in_view_with_the_focus_and_escape_goes_back(answered):
    with opened(answered) as page:
        page.locator("#list tbody tr").nth(7).click()
        page.wait_for_function("document.activeElement.id === 'example'")
        assert -1 <= page.locator("#example h3").bounding_box()["y"] < page.viewport_size["height"] / 2
        page.keyboard.press("Escape")
        assert page.evaluate("document.activeElement.sectionRowIndex") == 7


def test_the_list_sorts_by_how_far_the_edit_moved_an_account(accounted):
    differences = accounted.accounts.pivot(index="example_id", columns="condition", values="logit_difference")
    moved = (differences["clean"] - differences["counter-all"]).sort_values(ascending=False)
    with opened(accounted.path / "report.html", "#condition=counter-all") as page:
        if not page.locator("#list th[aria-sort=descending]", has_text="Moved by the edit").count():
            page.click("#list th >> text=Moved by the edit")
        assert column(page, "Id") == moved.index.tolist()
        assert column(page, "Moved by the edit") == [f"{value:.2f}" for value in moved]


def test_a_false_answer_finds_its_examples(accounted):
    edited = accounted.contexts.query("condition == 'counter-all'").iloc[2]
    with opened(accounted.path / "report.html") as page:
        page.fill("#filters input", edited["substitute"].upper())
        assert (column(page, "Id"), column(page, "Condition")) == ([edited["example_id"]], ["counter-all"])


def test_an_accounts_finding_claims_no_answer_and_names_a_head_on_each_side(accounted):
    heads = accounted.account_heads().query("condition == 'counter-all'").sort_values("term")
    with opened(accounted.path / "report.html") as page:
        finding = page.inner_text("#finding")
    assert not re.search("gave the|answered|followed|resisted", finding)
    for head, side in ((heads.iloc[0], "false"), (heads.iloc[-1], "true")):
        assert f"ead {head['head']} of layer {head['layer']} does most for the {side} answer" in finding


@pytest.mark.parametrize("over", [None, "spans", "heads"])
def test_a_patch_runs_finding_names_its_largest_patch_and_its_map_is_drawn(model, tmp_path, over):
    run = interp.patch("demo", model, limit=4, condition="counter-all", over=over, out=tmp_path, **QUIET)
    with opened(run.path / "report.html") as page:
        drawn(page)
        assert re.search(r"(?i)patch|brings? back", page.inner_text("#finding"))
        if over:
            cells = page.evaluate("""[...document.querySelectorAll('[id*=patch] .js-plotly-plot')]
                .flatMap((plot) => plot.data).filter(({ type }) => type === 'heatmap').length""")
            assert cells >= 1


def test_a_figure_is_saved_as_vectors_at_a_papers_width(accounted):
    with opened(accounted.path / "report.html") as page:
        drawn(page)
        names = page.locator("button[data-save]").evaluate_all("all => all.map((one) => one.dataset.save)")
        assert len(names) == page.locator(".js-plotly-plot").count() > 2
        figures = [ElementTree.fromstring(downloaded(page, f"button[data-save='{name}']")) for name in names]
    for figure in figures:
        assert float(figure.get("width")) / 96 == 6.75
        styles = " ".join(text.get("style", "") for text in figure.findall(".//{*}text"))
        assert min(map(float, re.findall(r"font-size: ([\d.]+)px", styles))) * 0.75 >= 7  # points


def test_forty_long_rows_are_forty_rows_in_the_compiled_table(model, tmp_path):
    question = "Which of the many old stone bridges over the northern river was built first, by number {}?"
    rows = [
        {"id": f"row{n}x", "question": question.format(n), "answers": ["Paris"], "passages": ["Nothing of it."]}
        for n in range(40)
    ]
    rows.append({"id": "sound", "question": "Where?", "answers": ["Paris"], "passages": ["In Paris."]})
    run = interp.probe(rows, model, limit="all", condition="counter-all", out=tmp_path / "run", **QUIET)
    with opened(run.path / "report.html") as page:
        unfold(page)
        table = "#table-each-question-that-was-left-out"
        assert run.skipped["reason"].iloc[0] in page.inner_text(f"{table} tbody tr >> nth=0")
        latex = downloaded(page, f"{table} button >> text=LaTeX")
    for layout in ("onecolumn", "twocolumn"):
        preamble = f"\\documentclass[{layout}]{{article}}\\usepackage[T1]{{fontenc}}\\usepackage{{booktabs,graphicx}}"
        (tmp_path / "paper.tex").write_text(f"{preamble}\\begin{{document}}\n{latex}\n\\end{{document}}")
        assert set(re.findall(r"row(\d+)x", compiled(tmp_path / "paper.tex"))) == set(map(str, range(40)))


def test_a_spreadsheet_keeps_head_ten_apart_from_head_one(tmp_path):
    model = interp.load_model(tiny.network(num_attention_heads=16, num_key_value_heads=4), tiny.tokenizer())
    run = interp.account("demo", model, limit=3, target="gold", out=tmp_path, **QUIET)
    terms = run.account_heads().set_index(["condition", "layer", "head"])["term"]
    with opened(run.path / "report.html") as page:
        unfold(page)
        headers = page.evaluate("""[...document.querySelectorAll('.table')].map((table) =>
            [table.id, [...table.querySelectorAll('thead th')].map((cell) => cell.textContent)])""")
        saved = [downloaded(page, f"#{name} button >> text=CSV") for name, cells in headers if "head" in cells]
    assert saved
    for table in (pd.read_csv(io.StringIO(text)) for text in saved):
        assert (table["layer"].dtype.kind, table["head"].dtype.kind) == ("i", "i")
        if "term" in table:
            for row in table.to_dict("records"):
                own = terms.xs((row["layer"], row["head"]), level=[1, 2])
                assert (own - row["term"]).abs().min() < 0.006


def test_a_logs_flagged_responses_are_saved_whole(logs):
    written = {row["request_id"]: row for row in log_of({0, 1})}
    risks = logs[0].risks.set_index("example_id")["risk"]
    with opened(logs[0].path / "report.html") as page:
        page.select_option("[name=verdict]", "unsupported")
        saved = list(csv.DictReader(io.StringIO(downloaded(page, "#list-csv"))))
    assert {row["Id"] for row in saved} == {"r0", "r1"}
    for row in saved:
        own = written[row["Id"]]
        assert (row["Response"], json.loads(row["Passages"])) == (own["response"], own["passages"])
        assert float(row["Risk"]) == risks[row["Id"]]
        for name in own.keys() - {"request_id", "question", "passages", "response"}:
            assert row[name] == str(own[name])


def test_a_log_is_filtered_and_searched_by_its_own_columns(logs):
    with opened(logs[0].path / "report.html") as page:
        page.select_option("[name='log:tag0']", "t0-1")
        assert set(column(page, "Id")) == {"r1", "r4", "r7", "r10"}
        page.click("#clear")
        page.fill("#filters input", "T9-2")  # a column that the list has no room for
        assert set(column(page, "Id")) == {"r2", "r5", "r8", "r11"}
        page.select_option("[name=within]", "log:latency")
        page.fill("#filters input", "> 9.5")
        assert set(column(page, "Id")) == {"r10", "r11"}


def test_a_verdict_stands_beside_its_evidence_with_the_words_that_differ(logs):
    with opened(logs[0].path / "report.html", "#example=r1") as page:
        assert page.inner_text("#verdict") == "Unsupported: the passages contradict it."
        assert page.locator("#evidence mark").all_inner_texts() == ["1913", "1931"]
        assert OPENED in page.inner_text("#evidence")


def test_two_logs_give_their_rates_and_what_changed(logs, tmp_path):
    comparison = interp.compare({"before": logs[0], "after": logs[1]})
    rates = comparison.verdicts().query("verdict == 'unsupported'").set_index("run")
    assert rates["mean"].tolist() == pytest.approx([2 / 12, 9 / 12])
    assert 0 < rates.loc["after", "change_low"] < 7 / 12 < rates.loc["after", "change_high"]
    changed = {f"r{number}" for number in (0, *range(2, 10))}
    assert set(comparison.changed_verdicts()["example_id"]) == changed
    with opened(comparison.write_report(tmp_path / "page.html")) as page:
        finding = page.inner_text("#finding")
        assert "A larger share of the responses looks unsupported in after than in before." in finding
        assert "8 became unsupported and 1 stopped being so" in finding
        assert page.locator("#table-responses-whose-verdict-changed tbody tr").count() == len(changed)
        page.locator("#table-verdicts-by-log tr", has_text="after").filter(has_text="unsupported").first.locator(
            "a"
        ).click()
        settle(page)
        assert set(column(page, "Id")) == {f"r{number}" for number in range(1, 10)}


def test_two_runs_are_named_by_both_settings_and_every_link_has_examples(model, tmp_path):
    shared = {"limit": 3, "condition": "counter-all", "probes": True, **QUIET}
    first = interp.evaluate("demo", model, max_new_tokens=2, out=tmp_path / "a", **shared)
    second = interp.evaluate("demo", model, max_new_tokens=3, scale_ffn="1=0.5", out=tmp_path / "b", **shared)
    with opened(interp.compare(first, second).write_report(tmp_path / "page.html")) as page:
        names = page.locator("#runs > li > a").all_inner_texts()
        assert ["max new tokens 2" in names[0], "max new tokens 3" in names[1]] == [True, True]
        assert ["0.5" in name for name in names] == [False, True]
        links = set(page.locator(".numbers a").evaluate_all("all => all.map((one) => one.href)"))
        assert len(links) > 3
        for link in links:
            page.goto("about:blank")
            page.goto(link)
            settle(page)
            assert len(set(column(page, "Id"))) == 3, link
