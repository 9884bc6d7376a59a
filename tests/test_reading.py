"""`/v1/digits/read`: numbers as people write them, on pages as they scan them."""

import csv
import itertools
from io import StringIO

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageChops, ImageDraw, ImageOps

from ranvier.tasks import ctc
from support.pictures import digit, document, encoded, line_of, page_of, saved, written
from support.servers import Server, assert_refused
from support.servers import ranvier as command

pillow_heif.register_heif_opener()
READ = "/v1/digits/read"
PAGES = [("4021", "-3.75"), (), ("12/03/24",)]


def reading(server, content):
    reply = server.post(READ, content=content)
    assert reply.status_code == 200, reply.text
    return reply.json()["results"][0]


def with_marks(picture, *lines, level=90, width=2):
    marks = Image.new("L", picture.size, 255)
    for line in lines:
        ImageDraw.Draw(marks).line(line, level, width)
    return ImageChops.darker(picture, marks)


def in_comb(top):
    """With walls from that row down."""
    line = ImageOps.expand(line_of([4, 0, 7, 1, 9]), 20, 255)
    walls = [[(x, top), (x, 120)] for x in range(20, 521, 100)]
    return with_marks(line, *walls, [(20, 120), (520, 120)], *[[(20, top), (520, top)]] * (top == 20))


def printed(text):
    picture = Image.new("L", (420, 90), 255)
    ImageDraw.Draw(picture).text((20, 15), text, 0, font_size=48)
    return picture


WAVES = [[(x, y + 6 * np.sin(x / 17)) for x in range(0, 500, 4)] for y in range(0, 120, 9)]
LINES = {
    **{text: (written(text), text) for text in ("22.27", "-622", "12/03/24", "1,250.50", "+41", "9:45", "079 365")},
    "touching": (written("830562", gap=-4), "830562"),
    "slanted ones": (written("11411", slant=0.35), "11411"),
    "other marks": (written("#48x3"), "?48?3"),
    "in print": (printed("1,499.90"), "1,499.90"),
    "light on dark": (ImageOps.invert(written("3.14")), "3.14"),
    "ruled": (with_marks(written("5096"), [(0, 94), (400, 96)], [(0, 14), (400, 16)]), "5096"),
    "patterned": (with_marks(written("27500"), *WAVES, level=185, width=1), "27500"),
    "closed comb": (in_comb(20), "40719"),
    "open comb": (in_comb(85), "40719"),
    "blank": (Image.new("L", (300, 80), 240), ""),
}


@pytest.mark.parametrize("kind", LINES)
def test_a_line_is_read_as_it_was_written(bundled, kind):
    picture, text = LINES[kind]
    result = reading(bundled, saved(picture))
    assert result["text"] == text
    assert [each["digit"] for each in result["digits"]] == [
        int(each) if each.isdigit() else None for each in text if each.isdigit() or each == "?"
    ]


def test_each_digit_has_its_box_in_the_picture_as_it_was_sent(bundled):
    line = reading(bundled, saved(line_of([8, 0, 5, 7, 1]).resize((2000, 400)), "JPEG"))
    assert line["text"].replace(" ", "") == "80571"
    for place, (entry, value) in enumerate(zip(line["digits"], [8, 0, 5, 7, 1], strict=True)):
        left, top, right, bottom = 4 * np.array(ImageOps.invert(digit(value)).getbbox())
        assert entry["box"] == pytest.approx([400 * place + left, top, right - left, bottom - top], abs=14)


def test_a_smudged_line_has_less_confidence_than_a_clear_one(bundled):
    smudged = written("38065")
    ImageDraw.Draw(smudged).ellipse((100, 45, 150, 100), 20)
    assert (
        reading(bundled, saved(smudged))["confidence"] < 0.9 < reading(bundled, saved(written("38065")))["confidence"]
    )


@pytest.mark.parametrize("angle", [0, 3, -4])
def test_the_lines_of_a_page_come_in_reading_order(bundled, angle):
    page = page_of("305", "12.50", "7/8/96", "44")
    page.paste(written("68"), (650, 100))
    result = reading(bundled, saved(page.rotate(angle, Image.Resampling.BILINEAR, fillcolor=255), "JPEG"))
    assert result["text"] == "305\n68\n12.50\n7/8/96\n44"
    assert result["confidence"] == pytest.approx(np.prod([line["confidence"] for line in result["lines"]]), abs=1e-4)


@pytest.mark.parametrize(("form", "options"), [("TIFF", {}), ("PDF", {"resolution": 150}), ("HEIF", {})])
def test_every_page_of_a_document_is_read(bundled, form, options):
    lines = reading(bundled, document([page_of(*texts) for texts in PAGES], form, **options))["lines"]
    assert [(line["page"], line["text"]) for line in lines] == [(1, "4021"), (1, "-3.75"), (3, "12/03/24")]
    left, top, right, bottom = ImageOps.invert(page_of("4021")).getbbox()
    assert lines[0]["box"] == pytest.approx([left, top, right - left, bottom - top], abs=8)


@pytest.mark.parametrize("form", ["TIFF", "PDF", "HEIF"])
@pytest.mark.parametrize("route", ["classify", "reconstruct"])
def test_a_route_for_one_digit_takes_one_page_and_refuses_several(bundled, route, form):
    assert bundled.post(f"/v1/digits/{route}", content=document([digit(3)], form)).status_code == 200
    assert_refused(bundled.post(f"/v1/digits/{route}", content=document([digit(3)] * 2, form)), 400, "several pages")


def test_documents_past_the_limits_are_refused():
    with Server(max_pages=5, max_image_pixels=11_000) as server:
        for form in ("TIFF", "PDF"):
            assert_refused(server.post(READ, content=document([digit(3, 40)] * 6, form)), 413, "over 5 pages")
        assert_refused(server.post(READ, content=document([digit(3), digit(3, 110)], "TIFF")), 413, "12,100 pixels")
        assert_refused(server.post(READ, content=document([digit(3)] * 5, "TIFF")), 413, "the pages have")
        assert_refused(server.post(READ, content=document([digit(3)], "PDF")[:200]), 400, "PDF is damaged")
        assert reading(server, document([digit(3, 40)] * 5, "PDF"))["text"] == "\n".join("33333")


def test_a_reading_does_not_depend_on_the_others_in_its_request(bundled):
    images = [encoded(written(text)) for text in ("7", "22.27", "9012345678", "22.21")]
    together = bundled.post(READ, json={"images": images}).json()["results"]
    alone = [bundled.post(READ, json={"images": [image]}).json()["results"][0] for image in images]
    assert [each["text"] for each in together] == [each["text"] for each in alone]
    assert [each["confidence"] for each in together] == pytest.approx([each["confidence"] for each in alone], abs=1e-4)


def test_naming_a_classifier_says_that_it_cannot_read(bundled):
    assert_refused(bundled.post(f"{READ}?model=digits-cnn", content=saved(written("42"))), 400, "cannot do the task")


def test_predict_writes_a_row_for_each_line_and_names_what_it_skips(tmp_path):
    (tmp_path / "a.pdf").write_bytes(document([page_of(*texts) for texts in PAGES], "PDF"))
    (tmp_path / "b.png").write_bytes(saved(page_of()))
    (tmp_path / "c.docx").write_bytes(b"PK")
    finished = command("predict", "digits-reader", ".", "--format", "csv", cwd=tmp_path)
    rows = list(csv.DictReader(StringIO(finished.stdout)))
    assert [(row["input"], row["page"], row["text"], float(row["confidence"]) > 0.5) for row in rows] == [
        ("a.pdf", "1", "4021", True),
        ("a.pdf", "1", "-3.75", True),
        ("a.pdf", "3", "12/03/24", True),
        ("b.png", "", "", False),
    ]
    assert "c.docx: skipped" in finished.stderr


def test_a_texts_likelihood_is_the_sum_over_the_paths_that_spell_it():
    steps = np.random.default_rng(0).dirichlet([0.4] * 3, (20, 5))
    spellings = ctc.spell(steps)
    for own, spelling, likelihood in zip(steps, spellings, ctc.likelihoods(steps, spellings), strict=True):
        paths = [
            path
            for path in itertools.product(range(3), repeat=5)
            if [each for each, _ in itertools.groupby(path) if each] == [best for best, _ in spelling]
        ]
        assert likelihood == pytest.approx(sum(own[range(5), path].prod() for path in paths))
