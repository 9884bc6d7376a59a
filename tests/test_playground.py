"""The playground in a real browser. The panels for tables and encoders are tested beside their models."""

import pytest
from playwright.sync_api import expect

from support import graphs
from support.pages import choose, enter_key, panel, pasted_calls
from support.pictures import STROKES, digit, line_of, saved
from support.servers import ADMIN, Server, load, tensor

KEY = "sécret"
PASTE = """bytes => {
    const clipboardData = new DataTransfer();
    clipboardData.items.add(new File([new Uint8Array(bytes)], "pasted.png"));
    document.activeElement.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
}"""


@pytest.fixture(scope="module")
def server():
    with Server(api_keys=KEY) as server:
        yield server


@pytest.fixture
def page(visit, server):
    return visit(server, key=KEY)


def test_a_drawn_digit_is_read_though_a_second_finger_touches_the_pad(page, tmp_path):
    section, fingers = panel(page, "Read a digit"), page.context.new_cdp_session(page)
    section.locator(".pad").scroll_into_view_if_needed()
    box = section.locator(".pad").bounding_box()

    def touch(kind, *points):
        places = [{"x": box["x"] + x * 2.4, "y": box["y"] + y * 2.4, "id": n} for n, (x, y) in enumerate(points)]
        fingers.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": places})

    for first, *rest in STROKES[3]:
        touch("touchStart", first)
        touch("touchStart", first, (3, 50))
        for number, point in enumerate(rest):
            touch("touchMove", point, (3, 10 + 80 * (number % 2)))
        touch("touchEnd")
    expect(section.locator(".answer")).to_have_text(["3"] * 7)
    expect(section.locator("h3:has(mark)")).to_contain_text(["digits-cnn default"])
    assert pasted_calls(section, tmp_path, RANVIER_API_KEY=KEY)["results"][0]["digit"] == 3


def test_a_file_can_be_chosen_again_and_a_pasted_one_goes_to_the_pad_that_was_clicked(page):
    digits, line = panel(page, "Read a digit"), panel(page, "Read numbers")
    for _ in range(2):
        choose(digits, saved(digit(5)))
        expect(digits.locator(".answer").first).to_have_text("5")
        assert digits.locator("input").input_value() == ""  # or a browser would report no change
        digits.get_by_role("button", name="Clear").click()
        expect(digits.locator(".answer")).to_have_count(0)
    line.locator(".pad").click()
    page.evaluate(PASTE, list(saved(line_of([8, 0, 5, 7]))))
    expect(line.locator(".result p")).to_contain_text(["8057 confidence"])
    expect(digits.locator("article")).to_have_count(0)
    choose(line, b"", "nothing.png")
    expect(line.get_by_role("alert")).to_have_text("The file “nothing.png” is empty.")
    choose(rebuilding := panel(page, "Rebuild a digit"), saved(digit(5)))
    expect(rebuilding.locator("figure")).to_have_count(2)
    assert line.locator(".pad").bounding_box()["height"] >= 150
    assert min(button.bounding_box()["height"] for button in line.get_by_role("button").all()) >= 44


def test_typed_text_is_tagged_and_stays_text(page, tmp_path):
    section, text = panel(page, "Tag text"), "Maria Lopez wrote <img src=x onerror=alert(1)> '$(true)' \\ \"null\""
    section.get_by_label("Text to tag").fill(text)
    expect(section.locator("article", has_text="ner-transformer").locator(".word").first).to_have_text("Maria LopezPER")
    expect(section.locator(".word").first).to_have_text("MariaPROPN")
    expect(section).to_contain_text("PER: person")
    expect(section.locator("img")).to_have_count(0)
    tokens = pasted_calls(section, tmp_path, RANVIER_API_KEY=KEY)["results"][0]["tokens"]
    assert "".join(token["text"] for token in tokens) == text.replace(" ", "")


def test_typing_asks_each_model_once_and_leaves_a_heat_map_open(page):
    section, asked = panel(page, "Translate French"), []
    section.get_by_text("Alignment").first.click()
    expect(section.locator(".answer")).to_have_count(2)
    page.clock.install()
    page.clock.pause_at(page.evaluate("Date.now() / 1000 + 1"))
    page.on("request", lambda request: "translate" in request.url and asked.append(request.url))
    section.get_by_label("French to translate").clear()
    for letter in "Le chat est noir.":
        page.keyboard.type(letter)
        page.clock.run_for(150)
    expect(section.locator(".answer")).to_have_count(0)
    page.clock.resume()
    expect(section.locator(".answer")).to_have_text(["The cat is black."] * 2)
    expect(section.locator(".heat:visible")).to_contain_text(["noir"])
    expect(section.locator("article").first).to_contain_text("confidence")
    assert len(asked) == 2
    assert "BLEU 5" in section.locator(".status").text_content()


def test_digits_are_generated_and_text_is_classified(page):
    section = panel(page, "Generate digits")
    section.get_by_label("Digits to draw").fill("40")
    expect(section.locator("figure")).to_have_text(["4", "0"])
    section.get_by_label("Digits to draw").fill("12a4")
    expect(section.locator(".result")).to_have_text("“a” is not a digit.")
    panel(page, "Classify text").get_by_label("Text to classify").fill("Dull and far too long.")
    expect(panel(page, "Classify text").locator(".answer")).to_have_text(["negative"] * 3)
    expect(panel(page, "Classify a row: iris-perceptron").locator(".answer")).to_have_text("setosa")
    expect(panel(page, "Look up a word").locator(".values")).to_have_count(4)


def test_a_sum_of_words_says_how_it_was_read(page):
    section = panel(page, "Explore words")
    typed = section.get_by_label("A word, or a sum of words")
    typed.fill("paris – france + germany")
    expect(section).to_contain_text("Read as “paris” minus “france” plus “germany”.")
    section.get_by_role("button", name="berlin").first.press("Enter")
    expect(typed).to_have_value("berlin")
    typed.fill("well-known -famous")
    expect(section).to_contain_text("Read as “well-known” minus “famous”.")
    typed.fill("<b>bold</b>")
    expect(section.get_by_role("alert").first).to_contain_text("'<b>bold</b>' is not among")


def test_a_missing_key_and_a_wrong_one_differ_and_lead_to_the_field(visit, server):
    page = visit(server)
    expect(page.get_by_role("alert")).to_contain_text("This needs a key")
    page.get_by_role("button", name="Go to the field").click()
    expect(page.get_by_label("API key")).to_be_focused()
    enter_key(page, "wrong")
    expect(page.get_by_role("alert")).to_contain_text("refused the key")


def test_own_models_get_panels_whose_examples_and_calls_work(visit, tmp_path):
    names = ("echo", "pair", "lookup", "strings", "scalar", "mean-of-row")
    for name in names:
        graphs.save(graphs.ZOO[name], tmp_path / "models", name)
    graphs.save(graphs.graph("(float[N,3,40,40] x) => (float[N,3,40,40] y)", "y = Neg(x)"), tmp_path / "models", "wide")
    graphs.save(b"not a model", tmp_path / "models", "broken")
    with Server(models=tmp_path / "models") as server:
        page = visit(server)
        for name in (*names, "wide"):
            expect(panel(page, f"Run on tensors: {name}").locator(".values").first).to_be_visible()
        expect(page.get_by_role("region")).to_have_count(7)
        expect(page.get_by_role("alert")).to_contain_text(["broken, version 1, is not served"])
        expect(wide := panel(page, "Run on tensors: wide")).to_contain_text("The first 200 of 4,800 values.")
        assert pasted_calls(wide, tmp_path)["outputs"][0]["shape"] == [1, 3, 40, 40]
        section = panel(page, "Run on tensors: mean-of-row")
        section.get_by_label("Shape of x").fill("[2, 2]")
        section.get_by_label("Values of x").fill("1\t2\n.5, −1e1")
        expect(section.locator(".values")).to_have_text("1.5, -4.75")
        assert pasted_calls(section, tmp_path)["outputs"][0]["data"] == [1.5, -4.75]
        section.get_by_label("Values of x").fill("1 2 3 four")
        expect(section.get_by_role("alert")).to_have_text("“four” in x is not a number.")


def test_an_answer_is_never_stale_when_the_server_is_slow_or_down_or_has_a_new_version(visit, tmp_path):
    graphs.save(graphs.scale(2), tmp_path, "scale")
    with Server(models=tmp_path) as server:
        page = visit(server)
        section = panel(page, "Run on tensors: scale")
        typed, result = section.get_by_label("Values of x"), section.locator(".result")
        typed.fill("1")
        expect(result).to_contain_text("2, 2, 2")
        (worker,) = server.workers()
        worker.suspend()
        typed.fill("2")
        expect(result.locator("p, pre")).to_have_text(["Waiting for the server…"])
        typed.fill("3")
        worker.resume()
        expect(result).to_contain_text("6, 6, 6")
        page.route("**/infer", lambda route: route.fulfill(status=502, body="<h1>Bad Gateway</h1>"), times=1)
        typed.fill("4")
        expect(result.locator("p, pre")).to_have_text(["A proxy answered 502 Bad Gateway in place of the server."])
        second = graphs.save(graphs.scale(4), tmp_path, "scale", 2)
        expect(result).to_contain_text("16, 16, 16")
        (second / "model.onnx").write_bytes(graphs.scale(3).SerializeToString())
        expect(result).to_contain_text("12, 12, 12")
    typed.fill("5")
    expect(result.locator("p, pre")).to_have_text(["The server cannot be reached."])
    expect(page.locator("#notices")).to_have_text("The server cannot be reached.")
    with Server(models=tmp_path, port=server.port):
        expect(result).to_contain_text("15, 15, 15")
        assert "-" not in section.locator(".status").text_content()


def test_the_table_shows_routing_and_load_and_keeps_its_place(visit, tmp_path):
    for version in (1, 2):
        graphs.save(graphs.scale(2), tmp_path, "scale", version)
    with Server(models=tmp_path, admin_key="admin-secret") as server:
        table = panel(page := visit(server), "Run on tensors: scale").locator(".status")
        table.evaluate(
            "node => { node.focus(); node.scrollLeft = 40; getSelection().selectAllChildren(node.rows[2].cells[0]); }"
        )
        server.put("/v2/repository/models/scale/routing", json={"traffic": {"1": 3, "2": 1}}, headers=ADMIN)
        expect(table.locator("td:nth-child(3)")).to_have_text(["75%", "25%"])
        with load(server, "/v2/models/scale/infer", {"inputs": [tensor([1] * 6, [2, 3])]}, clients=1):
            expect(table.locator("td:nth-child(6)")).to_have_text(["2.0", "2.0"])
            assert float(table.locator("td:nth-child(4)").first.text_content()) > 0
            expect(table.locator("td:nth-child(5)").first).to_contain_text(" ms")
            expect(table.locator("td:nth-child(7)").first).to_have_text("none")
        with load(server, "/v2/models/scale/infer", {"inputs": [tensor([9, 1, 1] * 50, [50, 3])]}, clients=1):
            expect(table.locator("td:nth-child(7)").first).to_contain_text("in x")
        expect(table).to_be_focused()
        assert (table.evaluate("node => node.scrollLeft"), page.evaluate("String(getSelection())")) == (40, "scale")
