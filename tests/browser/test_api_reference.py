"""The API reference needs nothing from elsewhere, covers every route, and its examples work."""

from playwright.sync_api import expect


def test_every_route_is_shown_and_every_example_is_answered(reader, server):
    page, fetched = reader.page, []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(f"{server.url}/docs?lang=ko")

    expect(page.locator("h1")).to_have_text("API 레퍼런스")
    for path in server.http.get("/openapi.json").json()["paths"]:
        assert page.locator(f"section[id$='T{path}'] .example").count() >= 1, path
    for example in page.locator(".example").all():
        example.get_by_role("button").click()
        expect(example.locator(".answer")).to_contain_text("HTTP 200")
    dead_links = (
        """[...document.querySelectorAll("a[href^='#']")].filter((a) => !document.getElementById(a.hash.slice(1)))"""
    )
    assert page.evaluate(dead_links) == []
    assert all(address.startswith(server.url) for address in fetched)
