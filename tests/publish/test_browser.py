"""The built site and its reports, in a headless browser that has no network."""

import os
import re
import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from urllib.parse import unquote, urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

BUILD = Path(__file__).resolve().parents[2] / "_build"
PAGES = sorted(path.relative_to(BUILD).as_posix() for path in BUILD.glob("html/book/**/*.html"))
REPORTS = sorted(path.relative_to(BUILD).as_posix() for path in BUILD.glob("pages/*/report.html"))
CHROMIUM = shutil.which(os.environ.get("SURVMARK_CHROMIUM", "chromium"))
pytestmark = [
    pytest.mark.skipif(not PAGES, reason="no site is built; run make book"),
    pytest.mark.skipif(not CHROMIUM, reason="no chromium on the path or in SURVMARK_CHROMIUM"),
]

# The words that a reader sees, without code and without maths that has been drawn.
PROSE = """() => {
    const copy = document.querySelector("article, main").cloneNode(true);
    copy.querySelectorAll("pre, code, math, mjx-container, style, script, dt.sig, dl.py strong")
        .forEach(node => node.replaceWith("x"));
    return copy.textContent;
}"""
# Formulae that are cut off or set too small, and figures shrunk until their labels cannot be read.
CRAMPED = """() => [
    ...[...document.querySelectorAll("div.math, div.math > math")].filter(m => m.clientWidth
        && (m.scrollWidth > m.clientWidth + 1 || parseFloat(getComputedStyle(m).fontSize) < 10)),
    ...[...document.querySelectorAll(".sm-panels img")].filter(i => i.width && i.width < 540),
].map(node => (node.alt ?? node.textContent).slice(0, 60))"""
# Text whose lightness is near that of whatever is behind it.
FAINT = """() => {
    const channels = colour => colour.match(/[\\d.]+/g).map(Number);
    const lightness = ([r, g, b]) => 0.3 * r + 0.59 * g + 0.11 * b;
    const behind = node => {
        const colour = node ? channels(getComputedStyle(node).backgroundColor) : [18, 18, 18];
        return (colour[3] ?? 1) > 0.5 ? lightness(colour) : behind(node.parentElement);
    };
    return [...document.querySelectorAll("main :is(p, td, th, figcaption, h2, summary, a, pre)")]
        .filter(n => Math.abs(lightness(channels(getComputedStyle(n).color)) - behind(n)) < 80)
        .map(node => node.textContent.slice(0, 40)).slice(0, 5);
}"""
CLIPPED = """() => [...document.querySelectorAll("main table, main img")]
    .filter(node => node.getBoundingClientRect().right > innerWidth + 1)
    .map(node => (node.alt ?? node.textContent).trim().slice(0, 60))"""
RAW_MARKUP = re.compile(
    r"\\[a-zA-Z]{2,}|\\[()\[\]*_<>]|\$[^$\s][^$]*\$|\*\*|``|:::|\]\(|\{[a-z:]+\}`|:[a-z]+:`"
    r"|</?(div|span|p|td|details)\b|&(amp|lt|gt|#\d+);|^#+ |\bnan\b|np\.(float|int)",
    re.MULTILINE,
)
RESIDUE = re.compile(
    r"Traceback|\w+Warning:|\d+%\||it/s|\x1b|<Figure size|<Axes|object at 0x|site-packages"
)


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def address():
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=BUILD)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def tab(browser, address):
    """A phone-sized tab. An error, a failed request or one to another host fails the test."""
    faults = []

    def refuse(route):
        faults.append(f"asked the network for {route.request.url}")
        route.abort()

    page = browser.new_page(base_url=address, viewport={"width": 390, "height": 800})
    page.route(lambda url: not url.startswith(address), refuse)
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("console", lambda line: line.type == "error" and faults.append(line.text))
    page.on("response", lambda reply: reply.status >= 400 and faults.append(reply.url))
    yield page
    page.close()
    assert faults == []


def is_broken(link, address):
    parts = urlsplit(link)
    target = BUILD / unquote(parts.path[1:])
    if not link.startswith(address):
        return parts.scheme not in ("https", "http", "mailto")
    if not target.is_file():
        return True
    return bool(parts.fragment) and f'id="{unquote(parts.fragment)}"' not in target.read_text()


@pytest.mark.parametrize("page", PAGES + REPORTS)
def test_a_page_is_whole_and_clean(tab, address, page):
    tab.goto(page)
    tab.evaluate("() => window.MathJax?.startup?.promise")
    assert tab.locator(".math:not(:has(mjx-container, math)), mjx-merror, merror").count() == 0
    assert not [word for word in tab.locator("math").all_text_contents() if "\\" in word]

    prose = tab.evaluate(PROSE)
    assert [prose[max(0, m.start() - 40) : m.end() + 40] for m in RAW_MARKUP.finditer(prose)] == []
    assert not RESIDUE.search(tab.locator("article, main").first.text_content())
    assert tab.locator(".stderr, .traceback, .problematic").count() == 0

    links = tab.eval_on_selector_all("a[href]", "links => links.map(a => a.href)")
    assert [link for link in set(links) if is_broken(link, address)] == []
    unseen = "images => images.filter(i => !i.naturalWidth || !i.alt).map(i => i.src.slice(0, 80))"
    assert tab.eval_on_selector_all("main img", unseen) == []
    assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth"), "too wide"
    tab.evaluate("window.fitMaths?.()")
    assert tab.evaluate(CRAMPED) == [], "cut off or too small on a phone"

    tab.emulate_media(color_scheme="dark")
    tab.wait_for_function(
        "() => ['dark', undefined].includes(document.documentElement.dataset.theme)"
    )
    assert tab.evaluate(FAINT) == [], "too faint in the dark"

    tab.set_viewport_size({"width": 700, "height": 1000})  # A4, less its margins
    tab.emulate_media(media="print", color_scheme="light")
    assert tab.evaluate(CLIPPED) == [], "clipped on paper"


def test_maths_is_drawn(tab):
    tab.goto("html/book/chapters/primer-cox.html")
    expect(tab.locator("div.math mjx-container").first).to_be_visible()


@pytest.mark.parametrize(
    ("word", "page"),
    [("Efron", "primer-cox"), ("event_value", "input-files"), ("censoring", "time-to-event")],
)
def test_search_finds_a_words_own_page_first(tab, word, page):
    tab.goto(f"html/search.html?q={word}")
    expect(tab.locator("#search-results li a").first).to_have_attribute("href", re.compile(page))


def test_a_term_is_linked_to_the_glossary_at_its_first_use_only(tab):
    tab.goto("html/book/chapters/primer-checking.html")
    expect(tab.locator("a[href$='glossary.html#term-Hazard-ratio']")).to_have_count(1)


def test_a_solution_unfolds(tab):
    tab.goto("html/book/chapters/primer-cox.html")
    solution = tab.locator("details.sm-solution").first
    answer = solution.locator("> :not(summary)").first
    expect(answer).to_be_hidden()
    solution.locator("> summary").click()
    expect(answer).to_be_visible()


def test_a_reports_code_unfolds(tab):
    tab.goto("pages/primer-cox/report.html")
    expect(tab.locator(".code").first).to_be_hidden()
    tab.get_by_label("Show the code").click()
    expect(tab.locator(".code").first).to_be_visible()
