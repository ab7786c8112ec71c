import shutil

import pytest
from playwright.sync_api import sync_playwright

from sparkcf.publishing import layout
from sparkcf.viewing.report import write_report
from tests.viewing.published import DAY, DAY_BEFORE, SCRIPT, publish, publish_evaluation

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    """The page, and whatever it logged, raised or requested while loading."""
    out = tmp_path_factory.mktemp("out")
    publish(out, DAY_BEFORE)
    publish(out, stages=[{"name": f"$x^$ {SCRIPT}"[:30], "seconds": 1}], command=SCRIPT)
    for day, rows in ((DAY_BEFORE, 2_345_678_901), (DAY, 1_234_567_890)):
        path = out / layout.record_path(day)
        path.write_text(path.read_text().replace('"rows_used": 104', f'"rows_used": {rows}'))
    address = write_report(publish_evaluation(out)).as_uri()
    events = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        page = browser.new_page(offline=True)
        page.on("console", lambda message: events.append(message.text))
        page.on("pageerror", lambda error: events.append(str(error)))
        page.on("request", lambda request: request.url == address or events.append(request.url))
        page.goto(address)
        yield page, events
        browser.close()


def search(page, text):
    page.fill("#search", text)
    return page.locator("#lookup tbody tr:visible b").all_inner_texts()


def test_every_chart_is_drawn_offline_and_without_errors(opened):
    page, events = opened
    widths = page.eval_on_selector_all("img", "images => images.map(image => image.naturalWidth)")
    assert len(widths) == 12
    assert all(widths)
    assert events == []


def test_search_narrows_the_items(opened):
    page, events = opened
    assert search(page, "BJORK") == ["Björk"]
    assert search(page, "nirv") == ["Nirvana", "Nirvana"]
    assert page.inner_text("#matches") == "2 of 8"
    assert search(page, "no such band") == []
    assert page.inner_text("#matches") == "No item of this run matches."
    assert search(page, "4") == [SCRIPT, "+44"]  # the item with that id comes first
    assert len(search(page, "")) == 8
    assert events == []


def test_a_script_in_a_name_stays_text(opened):
    page, _ = opened
    assert search(page, "<script>") == [SCRIPT]
    assert page.evaluate("window.ran") is None
    assert page.locator("script").count() == 2


def test_on_a_phone_nothing_is_clipped_or_scrolls_sideways(opened):
    page, _ = opened
    page.set_viewport_size({"width": 390, "height": 700})
    page.eval_on_selector_all("details", "all => all.forEach(one => one.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    too_wide = "all => all.filter(e => e.scrollWidth > e.clientWidth + 1).map(e => e.innerText)"
    assert page.eval_on_selector_all(".scrolls, th, td", too_wide) == []
