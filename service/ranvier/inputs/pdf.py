"""Draws a PDF's pages. A PDF is a kind of program, so it runs in another process, under limits of time and memory."""

import atexit
import math
import os
import resource
from contextlib import closing, suppress
from functools import cache
from typing import Any

from ranvier.errors import BadInput, RanvierError, SetupError, TooLarge, attempt
from ranvier.isolation import Isolator

DOTS_AN_INCH, POINTS_AN_INCH = 150, 72
MOST_SECONDS, MOST_BYTES = 30, 2 << 30

Drawn = tuple[Any, tuple[float, float]]  # grey pixels, and the page's width and height at DOTS_AN_INCH


def is_pdf(content: bytes) -> bool:
    return content.startswith(b"%PDF-")


def draw_pages(content: bytes, most_pages: int, page_pixels: int) -> list[Drawn]:
    """A page of over `page_pixels` is drawn smaller."""
    try:
        pages = _isolator(os.getpid()).call(MOST_SECONDS, attempt, _draw, content, most_pages, page_pixels)
    except SetupError as error:
        raise BadInput(f"the PDF cannot be read: {error}") from None
    if isinstance(pages, RanvierError):
        raise pages
    return list(pages)


def too_many_pages(most: int) -> RanvierError:
    if most == 1:
        return BadInput("the file has several pages, and this takes one digit; /v1/digits/read reads every page")
    return TooLarge(f"the file has over {most} pages")


@cache
def _isolator(process: int) -> Isolator:
    """By process, since one that was forked must not share its parent's."""
    atexit.register((isolator := Isolator("drawing it")).close)
    return isolator


def _draw(content: bytes, most_pages: int, page_pixels: int) -> list[Drawn]:
    import pypdfium2

    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    try:
        with closing(pypdfium2.PdfDocument(content)) as document:
            if len(document) > most_pages:
                raise too_many_pages(most_pages)
            document.init_forms()  # or what was typed into its fields would not be drawn
            return [_drawn(page, page_pixels) for page in document]
    except pypdfium2.PdfiumError as error:
        raise BadInput(f"the PDF is damaged, or needs a password: {error}") from None


def _drawn(page: Any, most_pixels: int) -> Drawn:
    width, height = (side * DOTS_AN_INCH / POINTS_AN_INCH for side in page.get_size())
    scale = min(1, math.sqrt(most_pixels / (width * height))) * DOTS_AN_INCH / POINTS_AN_INCH
    return page.render(scale, grayscale=True).to_numpy().copy(), (width, height)
