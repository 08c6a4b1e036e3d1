"""Time how long Chromium takes to open a page, until its first example shows.

python analyses/benchmarks/page.py REPORT.html
"""

import shutil
import statistics
import sys
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

REPEATS = 5


def main(file: Path) -> None:
    seconds = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for _ in range(REPEATS):
            page = browser.new_page()
            started = time.perf_counter()
            page.goto(file.resolve().as_uri(), wait_until="commit")
            page.wait_for_function("document.body?.dataset.ready")
            seconds.append(time.perf_counter() - started)
            examples = page.inner_text("#selection").partition(".")[0]
            page.close()
    spread = f"{min(seconds):.2f} to {max(seconds):.2f}"
    print(f"{examples}, {file.stat().st_size / 1e6:.0f} MB: {statistics.median(seconds):.2f} s ({spread})")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
