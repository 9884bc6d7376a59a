import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from support.pictures import STROKES, digit, line_of, saved
from support.servers import Server


@pytest.fixture(scope="module")
def server():
    with Server(api_keys="secret") as server:
        yield server


@pytest.fixture
def visit(server, need):
    """On a phone's screen, with a key. A page may ask nothing of any other address, and may raise no error."""
    need(browser := shutil.which("chromium") or shutil.which("google-chrome"), "Chromium")
    faults = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=browser).new_page(viewport={"width": 390, "height": 800})
        page.on("pageerror", faults.append)
        page.on("request", lambda request: request.url.startswith((server.url, "data:")) or faults.append(request.url))

        def open_page(path):
            page.goto(server.url + path)
            page.get_by_label("API key").fill("secret")
            page.keyboard.press("Tab")
            return page

        expect.set_options(timeout=20_000)
        yield open_page
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert faults == []


def test_digits_that_are_drawn_or_chosen_are_read(visit):
    page = visit("/")
    box = page.locator("#digits .pad").bounding_box()
    for stroke in STROKES[3]:
        for number, (x, y) in enumerate(stroke):
            page.mouse.move(box["x"] + x * box["width"] / 100, box["y"] + y * box["height"] / 100)
            if number == 0:
                page.mouse.down()
        page.mouse.up()
    expect(page.locator("#digits .answer")).to_have_text(["3"] * 7)
    expect(page.locator("#digits figure")).to_have_count(3)
    for section, picture, answer in (("#digits", digit(5), "5"), ("#line", line_of([8, 0, 5, 7]), "8057")):
        page.locator(f"{section} input").set_input_files(
            {"name": "a.png", "mimeType": "image/png", "buffer": saved(picture)}
        )
        expect(page.locator(f"{section} .answer").first).to_have_text(answer)


def test_typed_text_is_tagged_and_stays_text(visit):
    page = visit("/")
    page.get_by_label("Text to tag").fill("Maria Lopez wrote <img src=x onerror=alert(1)>")
    expect(page.locator("#text .word").first).to_have_text("Maria LopezPER")
    expect(page.locator("#text .result > div").nth(1).locator(".word").first).to_have_text("MariaPROPN")
    expect(page.locator("#text pre")).to_contain_text("<img src=x")
    expect(page.locator("#text img")).to_have_count(0)
    expect(page.locator("#models tr")).to_have_count(25)


def test_digits_are_generated_and_text_is_classified_and_translated(visit):
    page = visit("/")
    page.get_by_label("Digits to draw").fill("40")
    expect(page.locator("#generate figure")).to_have_text(["4", "0"])
    page.get_by_label("Text to classify").fill("Dull and far too long.")
    expect(page.locator("#sentiment td:nth-child(2)")).to_have_text(["negative"] * 3)
    page.get_by_label("French to translate").fill("Le chat est noir.")
    expect(page.locator(".translation")).to_have_text(["The cat is black."] * 2)
    expect(page.locator("#translate .heat").first).to_contain_text("chat")


def test_word_neighbours_are_explored_by_keyboard(visit):
    page = visit("/")
    typed = page.get_by_label("A word, or a sum of words")
    typed.fill("paris - france + germany")
    page.locator("#words button", has_text="berlin").first.press("Enter")
    expect(typed).to_have_value("berlin")
    typed.fill("<b>bold</b>")
    expect(page.locator("#words .error")).to_contain_text("'<b>bold</b>' is not among")


def test_the_reference_s_examples_run(visit):
    page = visit("/docs")
    for route, expected in (
        ("/v1/digits/classify", '"digit":7'),
        ("/v1/text/tag", "NOUN"),
        ("/v1/digits/generate", "pixels"),
        ("/v1/text/translate", "cat"),
        ("/v1/words/similar", "score"),
        ("/v1/words/embed", "vector"),
        ("/v1/rows/classify", "setosa"),
        ("{name}/infer", "probabilities"),
    ):
        operation = page.locator(".operation", has_text=route).first
        operation.locator("summary").first.click()
        operation.get_by_role("button").click()
        expect(operation.locator(".reply")).to_contain_text(expected)
