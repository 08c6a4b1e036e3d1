"""Opening a page in headless Chromium."""

import shutil
from contextlib import contextmanager

import pytest

HOSTILE = "</script><img src=x onerror=window.broken=1><b>"


def chromium():
    return shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("Chromium is not installed")


@contextmanager
def opened(path):
    """On leaving, the page must have raised no error, fetched nothing and run none of the users' text."""
    from playwright.sync_api import sync_playwright

    executable, problems, requests = chromium(), [], []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=executable).new_page()
        page.on("console", lambda message: problems.append(message.text) if message.type == "error" else None)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        yield page
        assert page.evaluate("window.broken") is None
        assert page.locator("img").count() == 0
    assert not problems
    assert [url for url in requests if not url.startswith(("data:", "blob:"))] == [path.as_uri()]


def column(page, title):
    place = [text.strip() for text in page.locator("#list th").all_inner_texts()].index(title)
    return page.locator(f"#list td:nth-child({place + 1})").all_text_contents()
