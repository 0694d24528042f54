"""Every conformance program can be watched to its end in every tab."""

import re
from pathlib import Path

import pytest

CASES = Path(__file__).parents[1] / "conformance" / "cases"
PLAY_THROUGH = Path(__file__).with_name("play-through.js")


@pytest.fixture
def play(reader):
    """`play(trace)` gives the faults seen, and how many boxes each tab drew."""
    address = f"{reader.url}/play-through.js"
    reader.page.route(address, lambda route: route.fulfill(path=PLAY_THROUGH))
    reader.visit()
    # As text, since Playwright is slow to copy a large object into the page.
    script = "async ([address, trace]) => (await import(address)).playThrough(JSON.parse(trace))"
    return lambda trace: reader.page.evaluate(script, [address, trace])


@pytest.mark.parametrize("folder", sorted(path.name for path in CASES.iterdir()))
def test_programs_play_without_errors_overlaps_or_clipped_labels(folder, play, reader, server):
    faults, drawn = {}, 0
    for path in sorted(path for path in (CASES / folder).iterdir() if path.suffix in (".py", ".txt")):
        response = server.http.post("/api/v1/run", json={"code": path.read_text(encoding="utf-8")})
        report = play(response.raise_for_status().text)
        drawn += sum(report["boxes"].values())
        if report["faults"] or reader.errors:
            faults[path.stem] = report["faults"] + reader.errors
            reader.errors.clear()
    assert faults == {}
    assert drawn > 0


def test_the_check_notices_a_fault_at_any_one_step_of_any_tab(play, reader, server):
    reader.page.evaluate("""() => {
        const sheet = new CSSStyleSheet();
        sheet.replaceSync(`
            svg:has([data-name=odd]) .layout-card { transform: none }
            svg:has(.is-running) .graph-box { transform: none }
            svg:has(.graph-row.is-gone) .graph-title { font-size: 90px !important }`);
        document.adoptedStyleSheets.push(sheet);
    }""")
    idle = "n = 0\n" * 35
    code = f"w = torch.ones((), requires_grad=True)\n{idle}odd = w.detach()\ndel odd\n{idle}w.neg().backward()\n{idle}"
    faults = "\n".join(play(server.http.post("/api/v1/run", json={"code": code}).text)["faults"])
    assert re.search(r"^layout, step 36: .* overlaps ", faults, re.MULTILINE)
    assert re.search(r"^references, step 37: .* sticks out ", faults, re.MULTILINE)
    assert re.search(r"^autograd, step 74: .* overlaps ", faults, re.MULTILINE)
