import base64
from io import BytesIO

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from ranvier_training.synthetic.files import FILE_KINDS
from support.pictures import digit, encoded, mnist_like, saved
from support.servers import assert_refused

CLASSIFY, RECONSTRUCT = "/v1/digits/classify", "/v1/digits/reconstruct"
ALL = list(range(10))
BOX = [(22, 15), (118, 15), (118, 125), (22, 125), (22, 15)]


def digits_in(reply):
    assert reply.status_code == 200, reply.text
    return [result["digit"] for result in reply.json()["results"]]


def on_paper(picture, size, place, paper=235):
    page = Image.new("L", size, paper)
    page.paste(picture.point(lambda value: min(value, paper)), place)
    return page


def with_lines(picture, *lines):
    picture = on_paper(picture, (140, 140), (20, 20))
    for line in lines:
        ImageDraw.Draw(picture).line(line, 70, 2)
    return picture


def touching(picture, edge):
    """Cut so that the ink lies on that edge: left, top, right or bottom, from 0."""
    box = [0, 0, *picture.size]
    box[edge] = ImageOps.invert(picture).getbbox()[edge]
    return picture.crop(box)


def lit(picture, light):
    return Image.fromarray((np.asarray(picture) * light).astype(np.uint8))


PICTURES = {
    **{form: lambda d, form=form: saved(digit(d), form) for form in ("PNG", "JPEG", "WEBP", "BMP", "GIF", "TIFF")},
    **{kind: lambda d, save=save: save(digit(d)) for kind, save in FILE_KINDS.items()},
    "light on dark": lambda d: saved(ImageOps.invert(digit(d))),
    "blue pen": lambda d: saved(ImageOps.colorize(digit(d), "#2040c0", "#fff8e0")),
    "one bit": lambda d: saved(digit(d).point(lambda value: 255 * (value > 128)).convert("1")),
    "hairline": lambda d: saved(digit(d, 400, pen=0.25)),
    "very thick": lambda d: saved(digit(d, pen=13)),
    "no margin": lambda d: saved(digit(d).crop(ImageOps.invert(digit(d)).getbbox())),
    "small and off centre": lambda d: saved(on_paper(digit(d), (1200, 900), (1050, 40))),
    "running off the left": lambda d: saved(digit(d).crop((30, 0, 100, 100))),
    "running off the bottom": lambda d: saved(digit(d).crop((0, 0, 100, 84))),
    **{f"on edge {edge}": lambda d, edge=edge: saved(touching(digit(d), edge)) for edge in range(4)},
    "wide": lambda d: saved(on_paper(digit(d).resize((330, 128)), (360, 240), (15, 50), paper=255)),
    "dim": lambda d: saved(lit(digit(d), 0.25)),
    "shaded": lambda d: saved(lit(digit(d), np.linspace(0.4, 1, 100))),
    "hard shadow": lambda d: saved(lit(digit(d), np.where(np.arange(100) < 48, 0.45, 1))),
    "shadow in a corner": lambda d: saved(lit(digit(d), np.where(np.indices((100, 100)).sum(0) < 24, 0.45, 1))),
    "in a box": lambda d: saved(with_lines(digit(d), BOX)),
    "light ink in a box": lambda d: saved(with_lines(digit(d).point(lambda v: 150 + v * 0.4), BOX)),
    "poking out of its box": lambda d: saved(with_lines(digit(d), [(x, min(y, 96)) for x, y in BOX])),
    "ruled through": lambda d: saved(with_lines(digit(d), [(0, 86), (140, 88)])),
}


@pytest.mark.parametrize("kind", PICTURES)
def test_reads_every_digit_in_every_kind_of_picture(bundled, kind):
    assert digits_in(bundled.post(CLASSIFY, files=[("image", PICTURES[kind](value)) for value in ALL])) == ALL


@pytest.mark.parametrize("model", ["digits-cnn", "digits-mlp", "digits-rnn", "digits-perceptron"])
def test_each_classifier_gives_probabilities(bundled, model):
    reply = bundled.post(CLASSIFY, params={"model": model}, content=saved(digit(3))).json()
    (result,) = reply["results"]
    assert (reply["model"], reply["version"], result["digit"]) == (model, "1", 3)
    assert result["confidence"] == result["probabilities"][3] == max(result["probabilities"])
    assert sum(result["probabilities"]) == pytest.approx(1, abs=1e-3)


def test_every_way_to_list_an_image_gives_the_same_digit(bundled):
    pixels, text = mnist_like(4).astype(float), encoded(digit(4))
    wrapped = base64.encodebytes(saved(digit(4))).decode()
    images = [text, f"data:image/png;base64,{text}", wrapped, pixels.tolist(), (pixels * 255).round().ravel().tolist()]
    assert digits_in(bundled.post(CLASSIFY, json={"images": images})) == [4] * 5


def test_what_is_no_digit_gives_null(bundled):
    random = np.random.default_rng(1)
    scribble, letter = Image.new("L", (100, 100), 255), Image.new("L", (100, 100), 255)
    ImageDraw.Draw(scribble).line([tuple(point) for point in random.integers(10, 90, (25, 2)).tolist()], 0, 2)
    ImageDraw.Draw(letter).line([(15, 20), (32, 82), (50, 35), (68, 82), (85, 20)], 0, 5)
    pictures = [
        Image.new("L", (80, 80), 240),
        Image.fromarray(random.integers(0, 256, (64, 64), np.uint8)),
        scribble,
        letter,
    ]
    assert digits_in(bundled.post(CLASSIFY, json={"images": list(map(encoded, pictures))})) == [None] * 4


def test_preview_is_the_image_in_mnist_form(bundled):
    reply = bundled.post(CLASSIFY, params={"preview": True}, content=saved(on_paper(digit(2), (300, 200), (190, 5))))
    preview = np.array(reply.json()["results"][0]["preview"])
    rows, columns = np.nonzero(preview)
    assert (preview.shape, preview.max(), np.ptp(rows) + 1) == ((28, 28), 1, 20)
    assert np.average(columns, weights=preview[rows, columns]) == pytest.approx(14, abs=0.6)


def test_one_unusable_image_spoils_only_its_own_result(bundled):
    images = [encoded(digit(5)), "bm90IGFuIGltYWdl", [1, 2, 3], 7, encoded(digit(8))]
    results = bundled.post(CLASSIFY, json={"images": images}).json()["results"]
    assert [result.get("digit", list(result)) for result in results] == [5, ["error"], ["error"], ["error"], 8]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({"images": []}, "no inputs"),
        ({"image": "x"}, "'images'"),
        ({"images": ["http://127.0.0.1:9/7.png"]}, "fetches no URL"),
        ({"images": ["/etc/hostname"]}, "image"),
        ({"images": [[0] * 783]}, "784"),
        ({"images": [[[0, 1], [0]]]}, "differ in length"),
        ({"images": [[300] * 784]}, "0..255"),
        ({"images": [[None] * 784]}, "null"),
        ({"images": [["1"] * 784]}, "a string"),
        ({"images": [[0] * 784], "modle": "x"}, "modle"),
        ({"images": [[0] * 784], "model": "pos-rnn"}, "cannot do the task"),
    ],
)
def test_bad_requests_name_their_cause(bundled, body, words):
    assert_refused(bundled.post(CLASSIFY, json=body), 400, words)


def test_a_damaged_file_and_an_unknown_model_name_their_cause(bundled):
    assert_refused(bundled.post(CLASSIFY, content=saved(digit(1))[:120]), 400, "PNG image is damaged")
    assert_refused(
        bundled.post(f"{CLASSIFY}?model=digits-cn", content=saved(digit(1))), 404, "did you mean 'digits-cnn'"
    )
    assert_refused(bundled.post(f"{CLASSIFY}?version=9", content=saved(digit(1))), 404, "no version '9'")


def test_a_reconstruction_lines_up_with_its_input(bundled):
    pixels = np.roll(mnist_like(0), 2, axis=1)
    (result,) = bundled.post(RECONSTRUCT, json={"images": [pixels.tolist()]}).json()["results"]
    rebuilt = np.array(result["pixels"])
    errors = [np.mean((np.roll(rebuilt, shift, axis=1) - pixels) ** 2) for shift in range(-2, 3)]
    assert np.argmin(errors) == 2
    assert result["error"] == pytest.approx(errors[2], abs=2e-4)
    assert len(result["code"]) <= 32


def test_noise_is_anomalous_and_a_digit_is_not(bundled):
    images = [encoded(digit(3)), np.random.default_rng(0).random((28, 28)).tolist()]
    assert [r["anomalous"] for r in bundled.post(RECONSTRUCT, json={"images": images}).json()["results"]] == [
        False,
        True,
    ]


def test_a_reconstruction_as_a_picture_reads_as_the_same_digit(bundled):
    reply = bundled.post(RECONSTRUCT, content=saved(digit(6)), headers={"Accept": "image/png"})
    assert (reply.headers["content-type"], Image.open(BytesIO(reply.content)).size) == ("image/png", (28, 28))
    assert digits_in(bundled.post(CLASSIFY, content=reply.content)) == [6]


def test_thousands_of_images_come_back_in_order(bundled):
    texts = [encoded(digit(value, 40)) for value in ALL]
    assert digits_in(bundled.post(CLASSIFY, json={"images": texts * 200})) == ALL * 200


def test_generated_digits_are_those_asked_for_and_follow_the_seed(bundled):
    def drawn(**body):
        return [result["pixels"] for result in bundled.post("/v1/digits/generate", json=body).json()["results"]]

    first = drawn(digits=[3, 3, 8], seed=1)
    assert [r["digit"] for r in bundled.post("/v1/digits/classify", json={"images": first}).json()["results"]] == [
        3,
        3,
        8,
    ]
    assert first == drawn(digits=[3, 3, 8], seed=1) != drawn(digits=[3, 3, 8], seed=2)
    assert (first[0] != first[1], drawn(digits=[3]) != drawn(digits=[3])) == (True, True)
    picture = bundled.post("/v1/digits/generate", json={"digits": [3, 8]}, headers={"Accept": "image/png"})
    assert Image.open(BytesIO(picture.content)).size == (56, 28)


@pytest.mark.parametrize("wrong", [10, -1, 2.5, "3", True, None, [3]])
def test_only_a_digit_can_be_generated(bundled, wrong):
    assert_refused(bundled.post("/v1/digits/generate", json={"digits": [wrong]}), 400, "0 to 9")


def test_the_vision_transformer_shows_its_attention_between_patches(bundled):
    body = {"images": [[0] * 784, encoded(digit(2))], "model": "digits-vit", "attention": True}
    blank, two = bundled.post("/v1/digits/classify", json=body).json()["results"]
    assert ("attention" in blank, two["digit"], np.shape(two["attention"])) == (False, 2, (16, 16))


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA"])
def test_a_png_gives_the_same_pixels_as_another_lossless_file(bundled, mode):
    """Plain PNGs have a reader of their own."""
    picture = digit(6).convert(mode)
    png, tiff = (
        bundled.post("/v1/digits/classify?preview=true", content=saved(picture, kind)).json()
        for kind in ("PNG", "TIFF")
    )
    assert png == tiff
    damaged = bytearray(saved(picture))
    damaged[60:90] = bytes(30)
    assert_refused(bundled.post("/v1/digits/classify", content=bytes(damaged)), 400, "PNG image is damaged")
