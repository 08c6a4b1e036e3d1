"""The page in a real browser, used as a newcomer uses it. Each test checks values."""

import csv
import io
import re
import shutil

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import interp
from interp.accounts.findings import origin_sentence
from interp.app.glossary import TERMS
from interp.app.page import explorer
from tests import tiny
from tests.browser import HOSTILE, column, downloaded, drawn, opened, overprinted, settle
from tests.citation_oracle import ROW, SOURCES, STATEMENTS
from tests.detection.test_detector import INVENTED, OTHERS, ROWS
from tests.processes import output_of
from tests.scripted import multiplied, scripted_run

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::interp.DataWarning")]
GIVEN = ["Lyon"] * 24 + ["Paris"] * 4 + ["Rome"] * 2


@pytest.fixture(scope="module")
def answered(model, tmp_path_factory):
    return scripted_run(model, tmp_path_factory.mktemp("answered"), GIVEN).write_report()


@pytest.fixture(scope="module")
def everything(model, tmp_path_factory):
    settings = {"limit": 6, "top_k": 3, "max_new_tokens": 3, "out": tmp_path_factory.mktemp("all"), "progress": False}
    interp.evaluate("demo", model, probes=True, heads=True, condition="counter-mix,counter-all,control", **settings)
    for work in (interp.account, interp.patch, interp.attribute):
        work("demo", model, **settings)
    run = interp.open_run(settings["out"])
    run.write_report()
    return run


def test_it_opens_with_what_the_model_did_and_each_count_leads_to_its_examples(answered):
    with opened(answered) as page:
        assert page.inner_text("#finding strong") == "The model mostly followed the false passages."
        assert page.locator("#finding").bounding_box()["y"] < 200
        assert not re.search("Holm|PKS|CSS|layer|p-value", page.inner_text("#finding"))
        for link, given in zip(page.locator("#finding a").all(), ("Lyon", "Paris", "Rome"), strict=True):
            link.click()
            page.wait_for_function(
                f"document.getElementById('count').textContent.startsWith('{GIVEN.count(given)} of')"
            )
            assert set(column(page, "Id")) == {f"q{n}" for n, own in enumerate(GIVEN) if own == given}
            assert link.inner_text().split()[0] == str(GIVEN.count(given))


def test_every_row_of_a_table_leads_to_as_many_examples_as_it_counts(everything):
    with opened(everything.path / "report.html") as page:
        rows = page.evaluate("""[...document.querySelectorAll('.numbers')].flatMap((table) => {
            const n = [...table.tHead.rows[0].cells].findIndex((cell) => cell.textContent === 'n');
            const isOfAll = /accuracy|css|margin|choice|pks-by|mean-pks/.test(table.closest('.table').id);
            const rows = n < 0 || !isOfAll ? [] : [...table.tBodies[0].rows];
            return rows.map((row) => [row.querySelector('a').hash, row.cells[n].textContent]);
        })""")
        assert len(dict(rows)) > 8
        for address, count in dict(rows).items():
            page.evaluate(
                "(hash) => new Promise((done) => { onpopstate = () => setTimeout(done); location.hash = hash; })",
                address,
            )
            assert len(set(column(page, "Id"))) == int(count), address


def test_hovering_a_cell_of_the_token_map_names_that_cells_token(run):
    probes = run.probes.query("condition == 'clean' and target == 'gold'")
    probe = probes.loc[probes["target_tokens"].map(len).idxmax()]
    assert len(set(probe["target_tokens"])) > 3
    with opened(run.path / "report.html", f"#example={probe['example_id']}&in=clean&at=gold") as page:
        page.locator("#token-map").scroll_into_view_if_needed()
        area = page.locator("#token-map .nsewdrag").bounding_box()
        for token, layer in ((0, 2), (len(probe["target_tokens"]) - 1, 0), (2, 1)):
            x = area["x"] + area["width"] * (layer + 0.5) / 3
            page.mouse.move(x, area["y"] + area["height"] * (token + 0.5) / len(probe["target_tokens"]))
            page.wait_for_function(
                f"document.querySelector('#token-map .hovertext')?.textContent.includes('layer {layer}:')"
            )
            shown = page.locator("#token-map .hovertext").text_content()
            assert shown.strip().startswith(
                f"{probe['target_tokens'][token].strip() or '␣'} (log p {probe['logprobs'][token]:.2f})"
            )
            assert float(shown.split()[-1]) == pytest.approx(probe["pks"][layer][token], abs=1.1e-4)


def test_a_copied_address_opens_the_same_example(answered):
    with opened(answered) as page:
        page.select_option("[name=condition]", "counter-all")
        page.click("#list td >> text='q25'")
        address = page.url
    with opened(answered, "#" + address.partition("#")[2]) as page:
        assert page.inner_text("#example h3") == "Which is city 25?"
        assert page.locator("mark.after").all_inner_texts() == ["Lyon"]
        assert page.inner_text("#list tr[aria-current] td") == "q25"
        assert -1 <= page.locator("#example h3").bounding_box()["y"] < page.viewport_size["height"] / 2
    with opened(answered, "#example=nobody") as page:
        assert page.inner_text("#example [role=alert]") == "This run has no example nobody."


def test_back_gives_the_filtered_list_where_it_was(answered):
    with opened(answered) as page:
        page.fill("#filters input", "city 2")
        page.click("#list th >> text=Id")
        listed = column(page, "Id")
        assert len(listed) == 22
        page.evaluate("document.getElementById('list-frame').scrollTop = 200")
        page.locator("#list tbody tr").nth(12).click()
        page.fill("#filters input", "city 7")
        page.go_back()
        page.wait_for_function("document.querySelector('#filters input').value === 'city 2'")
        assert column(page, "Id") == listed
        assert page.evaluate("document.getElementById('list-frame').scrollTop") == 200
        page.click("#contents a >> text=Answers")
        assert column(page, "Id") == listed
        page.reload()
        page.go_back()
        settle(page)
        assert column(page, "Id") == listed


def test_a_table_is_taken_away_as_csv_or_latex_and_pastes_straight(answered):
    with opened(answered) as page:
        table = pd.read_csv(io.StringIO(downloaded(page, "#table-accuracy button >> text=CSV")))
        row = table.query("group == 'counter-all' and measure == 'strict'").iloc[0]
        assert row[["n", "%", "before", "ADR"]].tolist() == [30, 13.3, 100, 86.7]
        assert row["% low"] < row["%"] < row["% high"]
        latex = downloaded(page, "#table-accuracy button >> text=LaTeX")
        assert (r"\label{tab:accuracy}" in latex, "$86.7$" in latex) == (True, True)
        pasted = page.evaluate("""() => {
            getSelection().selectAllChildren(document.querySelector('#table-accuracy table'));
            return getSelection().toString();
        }""")
        assert {len(line.split("\t")) for line in pasted.strip().splitlines()} == {8}
        page.select_option("[name=gives]", "neither")
        assert [row["Id"] for row in csv.DictReader(io.StringIO(downloaded(page, "#list-csv")))] == ["q28", "q29"]


def test_a_comparison_names_its_runs_by_what_differs_and_links_to_them(model, tmp_path):
    settings = {"limit": 3, "condition": "counter-all", "progress": False}
    runs = [interp.evaluate("demo", model, max_new_tokens=n, out=tmp_path / f"a #{n}", **settings) for n in (2, 3)]
    with opened(interp.compare(*runs).write_report(tmp_path / "elsewhere/page.html")) as page:
        assert page.locator("#runs > li > a").all_inner_texts() == ["max new tokens 2", "max new tokens 3"]
        page.click("#table-accuracy a >> text=max new tokens 3, counter-all")
        settle(page)
        assert page.url.startswith((runs[1].path / "report.html").as_uri())
        assert set(column(page, "Condition")) == {"counter-all"}


def test_a_studys_index_names_its_runs_by_what_differs_and_links_to_them(model_folder, tmp_path):
    (tmp_path / "study.toml").write_text(f"""
        title = "A\\u0007B"
        models = ["{model_folder}"]
        settings = {{limit = 2, max_new_tokens = 2, condition = "counter-all"}}
        [[grid]]
        each.size = [{{label = "few\\u001b[2J", top_k = 1}}, {{label = "many\\u0000", top_k = 2}}]
    """)
    index = interp.run_study(tmp_path / "study.toml", out=tmp_path / "out", progress=False).write_figures()
    for file in index.parent.iterdir():
        assert not re.search(r"A\x07|few\x1b|many\x00|(few|many)\\u00", file.read_text()), file
    with opened(index) as page:
        assert page.locator("#runs a").all_inner_texts() == [r"size few\x1b[2J", r"size many\x00"]
        page.locator("#runs a").last.click()
        settle(page)
        assert page.locator(".passage").count() in (2, 4)


def test_nothing_offers_to_leave_the_machine_and_nothing_is_overprinted(everything):
    with opened(everything.path / "report.html") as page:
        drawn(page)
        tools = page.locator(".modebar-btn").evaluate_all("all => all.map((one) => one.dataset.title + one.href)")
        assert any("Zoom" in tool for tool in tools)
        assert not [tool for tool in tools if re.search("share|cloud|studio|http", tool, re.IGNORECASE)]
        assert overprinted(page) == []
        titles = page.locator("h2, .table h3, .gtitle").all_text_contents()
        assert [title for title in set(titles) if titles.count(title) > 1] == []
        assert page.locator("#contents a").all_inner_texts() == page.locator("h2").all_inner_texts()
        assert page.locator("#list tbody tr[tabindex='0']").count() == 1


def test_every_term_explains_itself_in_place(everything):
    meanings = {term.name: term.meaning for term in TERMS}
    with opened(everything.path / "report.html") as page:
        for name, words in (("Holm's correction", "Holm"), ("CSS", "CSS"), ("ADR", "ADR"), ("p", re.compile("^p$"))):
            page.locator(".term:visible", has_text=words).first.hover()
            assert page.inner_text("#meaning") == meanings[name]
        unmarked = page.evaluate("""[...document.querySelectorAll('.prose, .note, .numbers th')].flatMap((block) => {
            const marked = [...block.querySelectorAll('.term')].map((term) => term.textContent).join(' ');
            return (block.textContent.match(/\\b(?:[A-Z]{3,}|Holm|McNemar|Spearman|nats|logits)\\b/g) ?? [])
                .filter((word) => !marked.toLowerCase().includes(word.toLowerCase().replace(/s$/, '')));
        })""")
        assert set(unmarked) <= {"CSV", "RES", "FFN", "PKS"}  # the last two may follow their full names


def test_an_example_shows_its_account(everything):
    origins = everything.origins().query("condition == 'counter-all'").iloc[0]
    with opened(
        everything.path / "report.html", f"#example={origins['example_id']}&in=counter-all&at=decision"
    ) as page:
        assert page.locator(".account > div").last.inner_text() == origin_sentence(origins)
        built_up = page.evaluate("document.getElementById('example-account').data.at(-1).y")
        assert built_up[-1] == pytest.approx(origins["logit_difference"], abs=2e-3)


def lit(page, selector):
    return page.locator(selector).evaluate_all(
        "all => all.map((one) => +getComputedStyle(one).getPropertyValue('--lit'))"
    )


def test_choosing_a_statement_lights_its_sources_on_the_page_and_in_a_notebook(model, tmp_path):
    hostile = {"question": HOSTILE, "passages": [f"𝒳😀 One. {HOSTILE} two."], "response": f"😀 {HOSTILE} a. So."}
    run = interp.cite([ROW, hostile], model, out=tmp_path, progress=False)
    shares = [[float(source == STATEMENTS[0]) for _, source in SOURCES], [0.0] * len(SOURCES)]  # no bears are there
    with opened(tmp_path / "report.html") as page:
        assert page.locator(".source").all_inner_texts() == [source for _, source in SOURCES]
        for index in (1, 0):
            page.click(f".statement >> text={STATEMENTS[index]}")
            np.testing.assert_allclose(lit(page, ".source"), shares[index], atol=1e-3)
            assert page.locator("#best-sources q").all_inner_texts() == [[STATEMENTS[0]], []][index]
            assert ("No source carries it." in page.inner_text("#best-sources")) == bool(index)
        page.keyboard.press("ArrowRight")
        page.reload()
        settle(page)
        assert page.inner_text(".statement[aria-checked=true]") == STATEMENTS[1]
        page.locator("#list tbody tr").last.click()
        page.wait_for_selector("#example h3 >> text=script")
        assert (
            page.locator(".source").all_inner_texts()
            == run.citations.query("example_id == '2'")["source"].unique().tolist()
        )
    (tmp_path / "notebook.html").write_text(f"<meta charset=utf-8>{run._repr_html_()}")
    with opened(tmp_path / "notebook.html") as page:
        for index in (1, 0):
            page.click(f"label >> text={STATEMENTS[index]}")
            np.testing.assert_allclose(lit(page, ".cited >> nth=0 >> .source"), shares[index], atol=6e-3)


def test_one_command_takes_a_log_to_a_page_sorted_by_risk_with_citations(cli, model_folder, tmp_path):
    detector = interp.fit_detector(ROWS, model_folder, out=tmp_path / "detector", baseline_tokens=0, progress=False)
    log = [{**row, "label": None, "request_id": f"r{n}", "team": "=ab"[n % 3]} for n, row in enumerate(OTHERS)]
    log.append({"question": "Who?", "passages": [], "response": "Ann did.", "request_id": "bare", "team": "a"})
    file = tiny.write_jsonl(tmp_path / "log.jsonl", log)
    assert cli("detect", "score", detector.detector, "--dataset", file, "--out", "run").returncode == 0
    run = interp.open_run(tmp_path / "run")
    risks = run.risks.sort_values("risk", ascending=False)
    with opened(run.path / "report.html") as page:
        assert column(page, "Id") == risks["example_id"].tolist()
        assert column(page, "Risk") == [f"{risk:.2f}" for risk in risks["risk"]]
        assert column(page, "team") == risks["team"].tolist()
        assert page.inner_text("#finding strong").startswith(
            f"{(risks['verdict'] == 'unsupported').sum()} of 9 responses"
        )
        assert "Ann did." in page.inner_text("#example")
        page.locator("#list tbody tr").nth(1).click()
        run = run.only([risks["example_id"].iloc[1]])
        worst = run.sentence_risks.nlargest(1, "risk").iloc[0]
        assert page.inner_text(".statement[aria-checked=true]") == worst["text"]
        assert (worst["text"], page.locator("#best-sources q").count()) == (INVENTED, 0)
        assert worst["evidence"] in page.inner_text("#evidence")
        assert "'=" in [row["team"] for row in csv.DictReader(io.StringIO(downloaded(page, "#list-csv")))]


def test_ten_thousand_examples_are_all_listed_and_the_last_one_opens(model, tmp_path):
    small = interp.probe("demo", model, limit=10, condition="counter-all", progress=False)
    run = multiplied(small, tmp_path / "run", 1_000)
    page_file = run.write_report()
    assert page_file.stat().st_size < explorer._MOST_CHARACTERS
    last = run.contexts.iloc[-1]
    with opened(page_file, f"#example={last['example_id']}&in=counter-all") as page:
        assert page.inner_text("#selection").startswith("All 10,000 examples.")
        assert page.inner_text("#count") == "20000 of 20000 rows match, of 10000 examples; the first 200 are listed."
        assert page.locator(".passage > div:last-child").last.inner_text() == last["passages"][-1]["text"]


def test_a_conversations_earlier_turns_are_shown_as_text(model, tmp_path):
    run = interp.cite([ROW | {"history": [[HOSTILE, "It rises in the Alps."]]}], model, out=tmp_path, progress=False)
    with opened(run.path / "report.html") as page:
        turns = page.locator(".turn").all_text_contents()
        assert turns == [f"user{HOSTILE.strip()}", "assistantIt rises in the Alps."]


def test_the_page_of_a_long_log_is_written_without_holding_its_citations(model, tmp_path):
    """Each response has 800 rows. Holding those of 2,000 responses takes about a gigabyte."""
    passages = [" ".join(f"Room {floor}{room} is free." for room in range(10)) for floor in range(8)]
    row = {"question": "Which are free?", "passages": passages, "response": passages[0]}
    one = interp.cite([row], model, out=tmp_path / "one", progress=False)
    assert len(one.citations) == 800

    def peak_with(count):
        folder = shutil.copytree(one.path, tmp_path / str(count))
        for table in ("contexts", "citations", "evidence"):
            rows = pq.read_table(folder / table)
            shutil.rmtree(folder / table)
            (folder / table).mkdir()
            for part in range(count // 25):
                copies = [rows.set_column(0, "example_id", pa.repeat(f"{part}-{n}", len(rows))) for n in range(25)]
                pq.write_table(pa.concat_tables(copies), folder / table / f"part-{part:06d}.parquet")
        peak = int(output_of(f"import interp; interp.open_run({str(folder)!r}).write_report(); print(peak())"))
        assert f"All {count:,} examples." in (folder / "report.html").read_text()
        return peak

    assert peak_with(2_000) - peak_with(200) < 150e6
