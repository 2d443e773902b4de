"""The page in headless Chromium."""

import shutil

import pytest
from shown import AWKWARD, awkward

import hmmlab as hl
from hmmlab.report import write_report

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = ["gpu", "quic", "background-networking", "component-update", "sync"]
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on PATH")


@pytest.fixture(scope="module")
def browser():
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=[f"--disable-{what}" for what in QUIET])


@pytest.fixture
def visit(browser):
    """Opens a page, offline. Afterwards, it must have had no error and asked for nothing else."""
    faults, context = [], browser.new_context(offline=True)

    def opened(path, width=1100):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: request.url == path.as_uri() or faults.append(request.url))
        page.goto(path.as_uri())
        return page

    yield opened
    context.close()
    assert not faults


@pytest.fixture(scope="module")
def magician(examples, tmp_path_factory):
    write_report(path := tmp_path_factory.mktemp("report") / "a.html", hl.load(examples / "magician.json"), "HHT")
    return path


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def test_the_trellis_plays_by_keyboard(visit, magician):
    page = visit(magician)
    said, cells = page.locator("#trellis output"), page.locator("#trellis g text")
    page.focus("[value=forward]")
    press(page, "Tab", "Tab", "Enter", "Space", "ArrowRight")
    assert said.inner_text() == "alpha(2, coin 1) = (0.56 x 0.1 + 0.08 x 0.9) x 0.7 = 0.0896"
    assert cells.all_text_contents() == ["0.56", "0.08", "0.0896", "", "", ""]
    assert page.locator("#trellis .read").count() == 2
    press(page, "ArrowLeft")
    assert cells.all_text_contents()[2] == ""
    press(page, "Shift+Tab", "Shift+Tab", "ArrowRight", "Tab", "End")
    assert said.inner_text() == "P(x) = 0.8 x 0.7 x 0.1587 + 0.2 x 0.4 x 0.3723 = 0.118656"
    press(page, "Shift+Tab", "ArrowRight", "Tab", "End")
    assert page.locator("#trellis g.best text").all_text_contents() == ["0.56", "0.2016", "0.054432"]
    page.click("[data-key='1-1']")
    assert said.inner_text().startswith("delta(2, coin 2) = max(0.56 x 0.9, 0.08 x 0.1) x 0.4 = 0.2016")


def test_the_chain_runs_and_counts(visit, magician, examples):
    page = visit(magician)
    page.clock.install()
    page.click("#chain [data-action=play]")
    page.clock.run_for(2000)
    page.click("#chain [data-action=play]")
    assert int(page.input_value("#chain [type=range]")) >= 9
    page.fill("#chain [type=range]", "500")
    sample = hl.load(examples / "magician.json").sample(500, seed=0)
    counts = [*map(sample.states.tolist().count, (0, 1)), *map(sample.observations.tolist().count, "HT")]
    assert page.locator("#chain .count").all_inner_texts() == list(map(str, counts))
    assert page.get_attribute("#chain figure .now", "id").endswith(f"state-{sample.states[-1]}")


def test_names_stay_text_and_the_page_fits_a_phone(visit, tmp_path):
    title = "</title><script>document.body.remove()</script>"
    model = awkward().replace(states=[*AWKWARD[:5], "</script><!--"])
    write_report(tmp_path / "a.html", model, AWKWARD, title=title)
    page = visit(tmp_path / "a.html", width=360)
    assert (page.title(), page.locator("script").count()) == (title, 3)
    for place in ("#model th", "#model svg text", "#decoded .narrow text", ".lattice .names div", ".tally th"):
        assert set(AWKWARD[:4]) <= set(page.locator(place).all_text_contents()), place
    page.click("#trellis [data-action=next]")
    assert page.inner_text("#trellis output").startswith("alpha(1, <script>) = ")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.is_visible("#decoded .narrow") and not page.is_visible("#decoded .wide")
