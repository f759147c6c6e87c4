"""The report, in a real browser."""

import base64
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from playwright.sync_api import sync_playwright

from harness import run_here, seedsweep
from seedsweep.planning.plan import make_plan
from seedsweep.storage.folder import Folder
from seedsweep.studies.study import load_study

NAMES = ["<script>alert(1)</script>", "a_b & 5%", "[red]x", "=1+1", "_$x^$"]
OFFLINE = [
    "--disable-background-networking",
    "--disable-quic",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE)


def opened(browser):
    """At a phone's width. It must ask for nothing, run nothing, and fit."""
    page, requests, troubles = browser.new_page(viewport={"width": 360, "height": 700}), [], []
    page.on("request", lambda request: requests.append(request.url))
    for event in ("dialog", "console", "pageerror"):
        page.on(event, lambda trouble: troubles.append(trouble))
    page.goto(address := Path("out/report.html").absolute().as_uri())
    assert ([url for url in requests if not url.startswith("data:")], troubles) == ([address], [])
    assert page.locator("script").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.evaluate("[...document.images].every(i => i.naturalWidth > 0 && i.width > 300)")
    return page


def words_in(image):
    picture = ElementTree.fromstring(base64.b64decode(image.get_attribute("src").partition(",")[2]))
    return " ".join(" ".join(picture.itertext()).split())


def test_a_report_opens_with_its_findings_and_keeps_names_as_text(browser):
    policies = [{"kind": "random", "name": name} for name in NAMES[1:]]
    policies += [{"kind": "linucb", "name": NAMES[0], "tune": {"alpha": [0.3, 30]}}]
    run_here(report=True, world="routes", rounds=600, seeds=8, policies=policies)
    page = opened(browser)
    findings = page.locator("#findings").inner_text()
    assert findings.startswith(f"{NAMES[0]} is the best policy. It has the highest accuracy: 0.")
    assert f"{NAMES[0]} is better than a_b & 5% (+0." in findings
    assert "[red]x, =1+1 and _$x^$ are identical to a_b & 5%." in findings
    assert "the edge of its grid" in findings
    assert set(NAMES) <= set(page.locator("td").all_inner_texts())
    assert page.locator("h2").all_inner_texts() == [
        *["Findings", "Results", "Differences", "Curves", "Spread", "Tuning"],
        *["Populations", "Segments", "Fuzzy sets", "Reproducing this"],
    ]
    assert all(name in words_in(page.get_by_alt_text("Regret so far")) for name in NAMES)
    assert "drizzle" in words_in(page.get_by_alt_text("precipitation"))
    with page.expect_download() as saved:
        page.get_by_text("Save SVG").first.click()
    assert saved.value.suggested_filename == "01-against-a-b-5.svg"

    Path("again.yaml").write_text(page.locator("#study").inner_text())
    again, cells = make_plan(load_study("again.yaml")), Folder("out").read_manifest().cells
    assert [cell.fingerprint for cell in again.estimates] == [cell.fingerprint for cell in cells]

    result = seedsweep(
        "report", "out", "--figures", "paper", "--format", "pdf", "--metric", "regret"
    )
    figures = sorted(Path("paper").iterdir())
    assert len(figures) == page.locator("img").count(), result.stderr
    assert all(file.read_bytes().startswith(b"%PDF") for file in figures)
    assert "the lowest regret" in opened(browser).locator("#findings").inner_text()


@pytest.mark.parametrize(("worlds", "alphas"), [(1, 100), (25, 4)])
def test_two_hundred_cells_stay_readable(browser, worlds, alphas):
    world = {"kind": "linear", "grid": {"dim": [*range(2, 2 + worlds)]}}
    grid = {"alpha": [step / 10 for step in range(alphas)], "ridge": [1, 10]}
    run_here(
        report=True, world=world, rounds=30, seeds=3, policies=[{"kind": "linucb", "grid": grid}]
    )
    page = opened(browser)
    assert len(page.locator("#findings").inner_text()) < 1_200
    assert page.locator("img").count() <= 30
    assert page.evaluate("Math.max(...[...document.images].map(i => i.height))") < 800
    assert page.get_by_alt_text("linucb: ridge").count() == 1
    assert page.locator("td.number").count() >= 2 * 200


@pytest.mark.parametrize(
    ("study", "words"),
    [
        ({"world": "linear", "rounds": 1, "seeds": 1, "policies": "ucb"}, "One seed can't say"),
        (
            {"world": "engagement", "rounds": 300, "seeds": 2, "policies": ["ucb", "random"]},
            "highest return",
        ),
        (
            {
                "world": {"kind": "catalogue", "users": 60, "items": 40, "ratings": 10},
                "seeds": 2,
                "policies": ["popular", {"kind": "collaborative", "tune": {"epochs": [1, 3]}}],
                "tune_seeds": 2,
            },
            "On this data set",
        ),
    ],
)
def test_every_kind_of_study_has_a_report(browser, study, words):
    run_here(report=True, **study)
    page = opened(browser)
    assert words in page.locator("#findings").inner_text()
    assert "Curves" in page.locator("h2").all_inner_texts()
