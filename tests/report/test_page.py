import shutil

import pytest

import interp
from tests import tiny

HOSTILE = "</script><img src=x onerror=window.broken=1><b>"


@pytest.mark.slow
def test_the_page_draws_offline_and_keeps_text_as_text(model, tmp_path):
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    rows = [row | {"id": f"{HOSTILE}{number}"} for number, row in enumerate(tiny.DEMO[:6])]
    name = "<img src=x onerror=window.broken=1>.jsonl"
    run = interp.probe(tiny.write_jsonl(tmp_path / name, rows), model, out=tmp_path / "run", progress=False)
    problems, requests = [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.on("console", lambda message: problems.append(message.text) if message.type == "error" else None)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto((run.path / "report.html").as_uri())
        for drawn in ("#pks-change .point", "#css path.violin", "#attention .hm image"):
            page.wait_for_selector(drawn, state="attached")
        assert name in page.inner_text("h1")
        assert page.evaluate("window.broken") is None
        assert page.locator("img").count() == 0
    assert not problems
    assert [url for url in requests if not url.startswith(("data:", "blob:"))] == [(run.path / "report.html").as_uri()]
    assert "<" not in run.plot_css().data[0].text[0]
