"""Opening a page in headless Chromium."""

import re
import shutil
from contextlib import contextmanager

import pytest

HOSTILE = "</script><img src=x onerror=window.broken=1><b>"


def chromium():
    return shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("Chromium is not installed")


@contextmanager
def opened(path, fragment=""):
    """On leaving, the page must have raised no error, fetched nothing and run none of the users' text."""
    from playwright.sync_api import sync_playwright

    executable, problems, requests = chromium(), [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=executable).new_page()
        page.on("console", lambda message: problems.append(message.text) if message.type == "error" else None)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri() + fragment)
        settle(page)
        yield page
        assert page.evaluate("window.broken") is None
        assert page.locator("img").count() == 0
    assert not problems
    assert all(url.startswith(("data:", "blob:")) or re.fullmatch(r"file:.*\.html(#.*)?", url) for url in requests)


def settle(page):
    """Until the list, if the page has one, shows its first example."""
    page.wait_for_function("!document.getElementById('list') || document.body.dataset.ready")


def drawn(page):
    page.wait_for_function("document.body.dataset.drawn", timeout=120_000)


def overprinted(page):
    """Each pair of labels of a figure that lie on each other, and each label that runs out of its figure."""
    return page.evaluate("""() => [...document.querySelectorAll('.js-plotly-plot')].flatMap((plot) => {
        const frame = plot.getBoundingClientRect();
        const labels = [...plot.querySelectorAll('svg text')]
            .filter((text) => text.textContent.trim() && !/rotate\\(-?[1-8]\\d/.test(text.getAttribute('transform')))
            .map((text) => [text.textContent, text.getBoundingClientRect()]);
        const shared = (a, b, low, high) => Math.min(a[high], b[high]) - Math.max(a[low], b[low]);
        return labels.flatMap(([name, box], index) => [
            ...labels.slice(0, index)
                .filter(([, other]) => shared(box, other, 'left', 'right') > 2)
                .filter(([, other]) => shared(box, other, 'top', 'bottom') > 4)
                .map(([other]) => `${plot.id}: ${name} / ${other}`),
            ...(box.right > frame.right + 2 || box.left < frame.left - 2 ? [`${plot.id}: ${name}`] : []),
        ]);
    })""")


def column(page, title):
    place = [text.strip() for text in page.locator("#list th").all_inner_texts()].index(title)
    return page.locator(f"#list td:nth-child({place + 1})").all_text_contents()


def downloaded(page, button):
    with page.expect_download() as download:
        page.click(button)
    return download.value.path().read_text()
