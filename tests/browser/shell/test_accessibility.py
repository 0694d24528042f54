"""axe-core in both themes, and the page at the width of a small phone."""

from pathlib import Path

import pytest

from tests.browser.shell.programs import BACKWARD, FAILING_VIEW, RING

AXE = Path(__file__).parents[3] / "node_modules/axe-core/axe.min.js"
SERIOUS_VIOLATIONS = """async () => {
    const { violations } = await axe.run({ resultTypes: ["violations"], preload: false });
    return violations
        .filter(({ impact }) => impact === "serious" || impact === "critical")
        .flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html.slice(0, 150)} ${node.failureSummary}`));
}"""


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_axe_finds_nothing_serious(new_reader, theme):
    reader = new_reader(color_scheme=theme).visit()
    reader.page.evaluate(AXE.read_text(encoding="utf-8"))
    found = []
    for tab, code in {"layout": FAILING_VIEW, "autograd": BACKWARD, "references": RING}.items():
        found += reader.paste(code).show_tab(tab).page.evaluate(SERIOUS_VIOLATIONS)
    found += reader.choose("compare", "view_reshape").settle().page.evaluate(SERIOUS_VIOLATIONS)
    reader.choose("share").page.locator("dialog").wait_for()
    assert found + reader.page.evaluate(SERIOUS_VIOLATIONS) == []


@pytest.mark.parametrize("locale", ["en-US", "ko-KR"])
def test_nothing_overflows_a_small_phone(new_reader, locale):
    reader = new_reader(viewport={"width": 360, "height": 740}, locale=locale).paste(FAILING_VIEW)
    width = "document.documentElement.scrollWidth"
    assert reader.page.evaluate(width) == 360
    assert reader.choose("compare", "strong_weak").settle().page.evaluate(width) == 360


def test_the_chosen_theme_is_kept(reader):
    background = "getComputedStyle(document.body).backgroundColor"
    light = reader.visit().page.evaluate(background)
    dark = reader.choose("theme").page.evaluate(background)
    assert dark != light
    assert reader.visit().page.evaluate(background) == dark
