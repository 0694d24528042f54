"""The operator table follows its input, and opens the example behind an answer."""

from playwright.sync_api import expect


def test_an_answer_follows_the_input_and_opens_its_proof(reader):
    page = reader.visit("/?operators").page
    cell = page.locator("[data-operator=reshape] [data-column=shares]")
    expect(cell.locator(".operator-answer")).to_have_text("No")
    page.locator("select[name=layout]").select_option("contiguous")
    expect(cell.locator(".operator-answer")).to_have_text("Yes")

    cell.get_by_text("it depends").click()

    expect(reader.editor).to_contain_text(".transpose(0, -1)")
    assert "y = x.reshape(-1)" in reader.settle().code()
