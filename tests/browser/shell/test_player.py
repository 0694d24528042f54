"""Stepping through a program: the editor's marks, the timeline, the tabs and the keys."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.shell.programs import BACKWARD, FAILING_VIEW, RING


def current_line(reader):
    return reader.page.locator(".current-line").first.text_content()


def test_the_page_opens_on_a_working_example(reader):
    reader.visit()
    expect(reader.caption).to_contain_text("48 B")
    expect(reader.page.locator(".problem")).to_have_count(0)
    expect(reader.view).to_contain_text("flat")
    assert [reader.badges(line) for line in (3, 4, 5)] == [["new 48 B"], ["view"], ["copy 48 B"]]


def test_badges_and_the_plot_follow_autograd_and_cycles(reader):
    legend = reader.page.locator(".legend")
    reader.paste(BACKWARD)
    expect(reader.page.get_by_role("tab", selected=True)).to_have_text("Autograd")
    assert "saves 24 B" in reader.badges(5)
    reader.go_to_line(6).move().move()
    assert reader.badges(7) == ["node 2 of 4"]

    reader.paste(RING)
    expect(reader.page.get_by_role("tab", selected=True)).to_have_text("References")
    assert (reader.badges(10), reader.badges(11)) == (["suspect", "closes a cycle"], ["160 KB stranded"])
    expect(legend).to_contain_text("stranded160 KB")
    expect(reader.page.locator(".peak-label")).to_have_text("peak 160 KB")
    reader.move("back")
    expect(legend).to_contain_text("reachable160 KB")


def test_keys_step_into_over_and_back(reader):
    press = reader.page.keyboard.press
    reader.paste(RING).go_to_line(7)
    press("ArrowRight")
    assert "self.data" in current_line(reader)
    reader.go_to_line(7)
    press("Shift+ArrowRight")
    assert current_line(reader).startswith("b = Node()")
    press("Home")
    assert reader.step == 0
    press("End")
    press("ArrowLeft")
    assert reader.step == reader.step_count - 2
    expect(reader.page.get_by_role("status").last).to_contain_text("Line 10.")
    press("1")
    expect(reader.page.get_by_role("tab", selected=True)).to_have_text("Layout")
    expect(reader.page.locator(".suggested")).to_have_text("References")


def test_playing_runs_to_the_end_with_motion(new_reader):
    reader = new_reader(reduced_motion="no-preference").visit()
    reader.page.get_by_label("Speed").select_option("4")
    reader.page.get_by_role("button", name="Play (Space)").click()
    expect(reader.page.get_by_role("button", name="Pause")).to_be_visible()
    expect(reader.page.get_by_role("button", name="Play (Space)")).to_be_visible()
    assert reader.step == reader.step_count - 1


def test_output_is_as_of_the_step_and_an_operator_is_underlined(reader):
    output = reader.page.locator(".output pre").first
    reader.paste("import torch\nprint('one')\n변수 = '😀', torch.ones(2, 3).t().contiguous()\nprint('two')")
    assert output.text_content() == "one\ntwo\n"
    reader.go_to_line(2).move()
    assert output.text_content() == "one\n"
    assert "".join(reader.page.locator(".current-span").all_text_contents()).endswith("ones(2, 3)")
    reader.go_to(0)
    expect(output).to_have_text("Nothing printed yet.")


def test_long_output_shows_its_end_until_all_is_asked_for(reader):
    output = reader.paste("print(*range(3000))").page.locator(".output pre").first
    expect(output).to_have_text(re.compile("^….* 2999\n$"))
    reader.page.get_by_role("button", name="earlier characters").click()
    assert output.text_content().split() == [str(number) for number in range(3000)]


def test_a_click_on_a_name_goes_to_its_line_and_selects_its_object(reader):
    reader.paste(FAILING_VIEW)
    reader.editor.locator(".cm-line").nth(3).get_by_text("xt", exact=True).click()
    assert current_line(reader).startswith("xt = ")
    expect(reader.page.locator(".selected-name")).to_have_text(["xt", "xt", "xt"])


def test_korean_is_composed_in_the_editor_and_the_keyboard_can_leave_it(reader):
    reader.paste("x = 1\n")
    reader.editor.focus()
    session = reader.page.context.new_cdp_session(reader.page)
    for stages in (["ㄱ", "가", "갑", "값"], ["ㄷ", "드", "들"]):
        for text in stages:
            session.send("Input.imeSetComposition", {"text": text, "selectionStart": 1, "selectionEnd": 1})
        session.send("Input.insertText", {"text": stages[-1]})
    reader.page.keyboard.type(" = [x]")
    reader.page.keyboard.press("ControlOrMeta+Enter")
    assert reader.settle().code() == "x = 1\n값들 = [x]"
    expect(reader.caption).to_contain_text("값들")
    reader.page.keyboard.press("Escape")
    reader.page.keyboard.press("Tab")
    expect(reader.editor).not_to_be_focused()


def test_a_fix_that_adds_a_line_shows_where(reader):
    reader.paste("import numpy as np\nring = [np.ones(1000)]\nring.append(ring)\ndel ring\nprint('done')\n")
    difference = reader.page.locator(".difference", has_text="gc.collect()")
    expect(difference.locator("> *").last).to_have_text("gc.collect()")
    expect(difference.locator("div").last).to_have_text("del ring")


def test_a_fix_is_shown_applied_undone_and_compared(reader):
    page = reader.page
    reader.paste(FAILING_VIEW)
    assert reader.badges(6) == ["fails"]
    expect(page.locator(".problem")).to_contain_text("RuntimeError: view size is not compatible")
    fix = page.locator(".fix").first
    expect(fix.locator("del")).to_have_text("xt.view(-1)")
    new_line = fix.locator("ins").text_content()

    fix.get_by_role("button", name="Apply").click()
    expect(page.locator(".problem")).to_have_count(0)
    assert reader.code() == FAILING_VIEW.replace("xt.view(-1)", new_line)
    reader.notice.get_by_role("button", name="Undo").click()
    expect(page.locator(".problem")).to_have_count(1)
    assert reader.code() == FAILING_VIEW

    fix.get_by_role("button", name="Compare").click()
    expect(reader.settle().page.locator(".view-host:visible")).to_have_count(2)
    assert reader.code(1).endswith(new_line)


def test_a_comparison_has_one_plot_and_ends_with_the_first_program(reader):
    reader.visit().choose("compare", "strong_weak").settle()
    expect(reader.page.locator(".legend li")).to_have_text(["A160 KB", "B80 KB"])
    reader.go_to_line(13)
    expect(reader.page.locator(".differing-line")).to_contain_text(["self.output = y", "weakref.ref(y)"])
    reader.page.get_by_role("button", name="End the comparison").click()
    expect(reader.settle().page.locator(".view-host:visible")).to_have_count(1)
    assert "self.output = y" in reader.code()


def test_a_failed_request_leaves_the_program_and_the_picture(reader):
    caption = reader.visit().caption.text_content()
    reader.page.route("**/api/v1/run", lambda route: route.abort(), times=1)
    reader.paste(RING)
    expect(reader.notice).to_contain_text("could not be reached")
    assert (reader.code(), reader.caption.text_content()) == (RING, caption)
    expect(reader.view).to_contain_text("flat")
    assert "ERR_FAILED" in reader.errors.pop()
    reader.notice.get_by_role("button", name="Try again").click()
    expect(reader.view).to_contain_text("Node")


def test_a_syntax_error_an_empty_program_and_a_thinned_trace_say_so(reader):
    reader.paste("x = 1\ny = (")
    expect(reader.page.locator(".problem h2")).to_contain_text("Line 2")
    assert reader.badges(2) == ["fails"]
    reader.paste("# nothing")
    expect(reader.page.locator(".picture-message").first).to_contain_text("nothing to show")
    reader.paste("for i in range(20_000):\n    x = i")
    expect(reader.page.locator(".problems").first).to_contain_text("thinned out")


def test_the_picture_pans_zooms_and_fits_again(reader):
    camera = reader.visit().view.locator(".stage-camera")
    fitted = camera.get_attribute("transform")
    surface = reader.view.locator(".stage-surface")
    for key in ("+", "Shift+ArrowLeft"):
        surface.press(key)
        expect(camera).not_to_have_attribute("transform", fitted)
        surface.press("0")
        expect(camera).to_have_attribute("transform", fitted)
    surface.drag_to(surface, source_position={"x": 8, "y": 8}, target_position={"x": 90, "y": 60})
    expect(camera).not_to_have_attribute("transform", fitted)


def test_two_fingers_zoom_the_picture(new_reader):
    reader = new_reader(has_touch=True).visit()
    camera = reader.view.locator(".stage-camera")
    before = camera.bounding_box()["width"]
    session = reader.page.context.new_cdp_session(reader.page)
    for kind, spread in (("touchStart", 100), ("touchMove", 150), ("touchMove", 200), ("touchEnd", None)):
        fingers = [{"x": 950 + side * spread, "y": 400} for side in (-1, 1)] if spread else []
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    assert camera.bounding_box()["width"] == pytest.approx(2 * before, rel=0.05)


def test_on_a_phone_an_upright_swipe_scrolls_the_page_and_a_sideways_one_pans(new_reader):
    reader = new_reader(has_touch=True, is_mobile=True, viewport={"width": 360, "height": 640}).visit()
    camera = reader.view.locator(".stage-camera")
    session = reader.page.context.new_cdp_session(reader.page)

    def swipe(across, down):
        reader.page.evaluate("scrollTo(0, 0)")
        y = reader.view.locator(".stage").bounding_box()["y"] + 40
        for kind, share in (("touchStart", 0), ("touchMove", 0.3), ("touchMove", 0.6), ("touchMove", 1)):
            finger = {"x": 180 + share * across, "y": y + share * down}
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [finger]})
        session.send("Input.dispatchTouchEvent", {"type": "touchCancel", "touchPoints": []})

    fitted = camera.get_attribute("transform")
    swipe(0, -100)
    reader.page.wait_for_function("() => scrollY > 50")
    expect(camera).to_have_attribute("transform", fitted)
    swipe(-100, 0)
    expect(camera).not_to_have_attribute("transform", fitted)


def test_steps_that_share_a_column_of_the_plot_show_their_highest_and_lowest(reader):
    reader.paste("import numpy as np\nkept = np.ones(8)\nfor _ in range(300):\n    a = np.ones(24)\n    del a\n")
    highest, lowest = (
        reader.page.locator(f".plot {part}").evaluate("(path) => path.getBBox().height")
        for part in (".area.reachable", ".low-line")
    )
    assert highest == pytest.approx(4 * lowest, rel=0.02)
