"""The report's page, in a browser."""

import json

import pytest
from browser import Browser
from harness import history_in
from report_fixtures import HOSTILE, uneven_shards


@pytest.fixture
def browser(folder, namespaces):
    opened = Browser(folder)
    yield opened
    opened.close()


def test_the_page_loads_nothing_and_keeps_names_as_text(launch, shared, report, folder, browser):
    history, page = folder / "history.jsonl", folder / "page.html"
    shared["RANKBAR_JOB"] = HOSTILE
    launch(3, lambda rank: uneven_shards(rank, HOSTILE), RANKBAR_HISTORY=history, **shared).finish()
    assert "\x1b" not in report(HOSTILE, "--html", page)
    browser.open(page)
    requests = browser.seen("Network.requestWillBeSent")
    assert [each["request"]["url"] for each in requests] == [page.as_uri()]
    assert browser.seen("Log.entryAdded") == [] and browser.each("img, script", "1") == []
    shown = HOSTILE.replace("\x1b", "\\x1b")
    assert browser.evaluate("document.title") == f"Job {shown}"
    assert shown in browser.each("th", "e.innerText")
    assert browser.evaluate("document.documentElement.scrollWidth") <= 1000
    # Progress, throughput, the ETA and the truth each span most of the job.
    widths = browser.each("path.line", "e.getBBox().width")
    assert len(widths) == 4 and min(widths) > 500
    assert len(browser.each("rect.alert", "1")) == 2
    hot = browser.each("rect.heat4, rect.heat5", "e.textContent")
    assert hot and all(text.startswith("rank 1:") for text in hot)

    # The same history, as a job of 10,000 ranks would write it.
    lines = history_in(history)
    for status in lines:
        status["ranks"] = 10_000
        status["time_use"]["slowness"] = [5 if band == 20 else 1 for band in range(32)]
    history.write_text("".join(json.dumps(status) + "\n" for status in lines))
    report(history, "--html", page)
    browser.open(page)
    [[text, height]] = browser.each(
        "rect.heat5", "[e.textContent, e.getBoundingClientRect().height]"
    )
    assert text.startswith("slowest of ranks 6250-6562") and height >= 8
    labels = browser.each("text", "[e.textContent, e.getBoundingClientRect().toJSON()]")
    boxes = [box for text, box in labels if text.startswith("rank ")]
    assert len(boxes) == 16 and page.stat().st_size < 100_000
    assert all(
        above["bottom"] <= below["top"] for above, below in zip(boxes, boxes[1:], strict=False)
    )
