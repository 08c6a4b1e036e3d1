import json
import re

import numpy as np
import pytest

import interp
from interp.app.findings import findings
from interp.app.page import explorer
from tests import tiny
from tests.browser import HOSTILE, column, opened


def embedded(page):
    return json.loads(re.search(r'id="explorer-data">(.*?)</script>', page.read_text())[1])


@pytest.mark.slow
def test_the_page_draws_offline_and_keeps_text_as_text(model, tmp_path):
    rows = [row | {"id": f"{HOSTILE}{number}"} for number, row in enumerate(tiny.DEMO[:6])]
    text = f"𝒳😀 Paris {HOSTILE} $a$ and Paris again."
    own = {"question": f"Which? {HOSTILE}", "answers": ["Paris"], "substitute": "Rio de Janeiro", "response": "<s> $a$"}
    rows.append(rows[0] | own | {"id": "__proto__", "ctxs": [{"title": "Paris", "text": text}]})
    name = "<img src=x onerror=window.broken=1>.jsonl"
    data = tiny.write_jsonl(tmp_path / name, [{"response": "None"} | row for row in rows])
    run = interp.probe(data, model, target="gold,response", out=tmp_path / "run", progress=False)
    with opened(run.path / "report.html") as page:
        for drawn in ("#pks-change .point", "#css path.violin", "#attention .hm image"):
            page.wait_for_selector(drawn, state="attached")
        assert name in page.inner_text("h1")
        page.fill("#filters input", "WHICH? </script>")
        page.select_option("[name=condition]", "counter-all")
        page.select_option("[name=target]", "response")
        page.click("#list tbody tr")
        assert page.inner_text("#example h3") == own["question"]
        assert page.locator("mark.before").all_inner_texts() == ["Paris"] * 3
        assert page.locator("mark.after").all_inner_texts() == ["Rio de Janeiro"] * 3
        assert page.locator(".passage > div:last-child").first.inner_text() == text
        assert (
            "".join(page.locator("#token-map .ytick").all_text_contents()).replace(" ", "").replace("␣", "") == "<s>$a$"
        )
    assert "<" not in run.plot_css().data[0].text[0]


@pytest.mark.slow
def test_the_explorer_sorts_filters_and_shows_the_stored_values(model, tmp_path):
    settings = {"limit": 5, "method": "ralm,ideal-rag", "condition": "counter-all", "max_new_tokens": 4}
    run = interp.evaluate("demo", model, probes=True, out=tmp_path / "run", progress=False, **settings)
    scores = run.scores().query("method == 'ideal-rag' and condition == 'counter-all'").sort_values("css")
    with opened(run.path / "report.html") as page:
        assert len(column(page, "Id")) == 20
        page.select_option("[name=method]", "ideal-rag")
        page.select_option("[name=condition]", "counter-all")
        assert column(page, "Id") == scores["example_id"].tolist()[::-1]
        page.click("#list th >> text=CSS")
        assert column(page, "CSS") == [f"{css:.2f}" for css in scores["css"]]
        page.locator("#list tbody tr").first.press("ArrowDown")
        second = scores["example_id"].iloc[1]
        clean, edited = run.probes.query("method == 'ideal-rag' and example_id == @second").itertuples()
        maps = page.evaluate("document.getElementById('token-map').data.map(trace => trace.z)")
        expected = np.stack(clean.pks), np.stack(edited.pks), np.stack(edited.pks) - np.stack(clean.pks)
        np.testing.assert_allclose(np.transpose(maps, (0, 2, 1)), expected, atol=1.1e-4)
        shown = [float(text.split()[-1]) for text in page.locator(".passage small").all_inner_texts()]
        attention = np.stack([np.stack(side.attention).mean(0) for side in (clean, edited)], axis=1)
        np.testing.assert_allclose(shown, attention.ravel(), atol=6e-5)
        stages = run.explain(second).query("method != 'ralm'")
        cards = page.evaluate("[...document.querySelectorAll('.stage')].map(card => card.childNodes[1].textContent)")
        assert cards == stages["text"].tolist()
        page.fill("#filters input", "no such words")
        assert page.inner_text("#count") == "0 of 20 rows match."


def test_a_run_beyond_the_pages_room_lists_all_and_says_which_open(run, tmp_path, monkeypatch):
    def opening(data):
        return {
            id_
            for (id_, *_), place in zip(data["questions"], data["bundle_of_question"], strict=True)
            if place is not None
        }

    assert embedded(run.path / "report.html")["selection"] == "All 12 examples."
    monkeypatch.setattr(explorer, "MOST_EXAMPLES", 4)
    monkeypatch.setattr(explorer, "_MOST_CHARACTERS", 10)
    data, scores = embedded(run.write_report(tmp_path / "page.html")), run.scores()
    assert data["selection"].startswith("All 12 examples are listed, and 4 of them can be opened.")
    assert scores["example_id"][scores["css"].idxmax()] in opening(data)
    others = sorted(set(scores["example_id"]) - opening(data))[:5]
    assert opening(embedded(run.write_report(tmp_path / "page.html", example=others))) >= set(others)
    with pytest.raises(interp.InterpError, match="no example 'nobody'"):
        run.write_report(tmp_path / "page.html", example="nobody")


def test_the_summary_says_what_the_rows_hold(run):
    gold = run.probes.query("target == 'gold'").set_index(["condition", "example_id"])
    clean, edited = gold.loc["clean"], gold.loc["counter-all"]
    css = np.mean([np.abs(edited["logprobs"][id_] - clean["logprobs"][id_]).sum() for id_ in edited.index])
    paragraph = findings(run)["counter-all"]
    assert f"Target gold: Against clean, the target's log-probability moves by {css:.2f} [" in paragraph
    assert f"the true answer is the likelier on {(edited['margin'] > 0).sum()} of 12 questions" in paragraph
    page = (run.path / "report.html").read_text()
    assert page.index('id="finding"') < page.index('id="list"') < page.index('id="summary"') < page.index('id="css"')
