"""Generated lines for the reader. Each passes through the real line finder, so the network meets its leftovers."""

from collections.abc import Iterator, Sequence
from functools import cache
from random import Random

from ranvier.inputs.ink import Gray
from ranvier.inputs.lines import find_lines
from ranvier_training.synthetic import glyphs, handwriting, numbers
from ranvier_training.synthetic.handwriting import Hand, Writing
from ranvier_training.synthetic.paper import on_paper

type Digits = dict[str, list[Gray]]  # real glyphs, by digit
type Source = tuple[Digits, int]  # and how much wider than a thin line their strokes are

PRINTED_SHARE, BLANK_SHARE, DRAWN_SHARE = 0.1, 0.02, 0.55
SCRAP_SHARE = 0.4


def hand_of(sources: Sequence[Source], random: Random) -> Hand:
    """One writer, who mostly keeps to one shape of each digit."""
    shapes = glyphs.drawn_shapes()
    real, width = random.choice(sources) if sources and random.random() > DRAWN_SHARE else ({}, 0)
    habit = cache(lambda character: random.choice(shapes[character]))

    def glyph(character: str) -> Gray:
        if character in real and (width or random.random() < 0.8):
            return random.choice(real[character])
        variants = habit(character) if character != "?" and random.random() < 0.7 else random.choice(shapes[character])
        return handwriting.widened(random.choice(variants), width)

    return Hand(glyph, random.choice([0, 0, 1] if width else [0, 1, 1, 2, 2, 2, 3, 3, 4, 5]), width)


def picture(sources: Sequence[Source], random: Random) -> tuple[Gray, list[float], str]:
    text, kind = numbers.any_text(random), random.random()
    writing = (
        handwriting.in_print(text, random)
        if kind < PRINTED_SHARE * (1 + text.count("?")) ** 0.9
        else handwriting.by_hand(text, hand_of(sources, random), random)
    )
    if kind > 1 - BLANK_SHARE:
        text, writing = "", Writing(0 * writing.ink, writing.cells)
    return *on_paper(writing, random), text


def strips(sources: Sequence[Source], random: Random) -> Iterator[tuple[Gray, str]]:
    """Without end. What the finder takes for a line beside the writing has an empty text."""
    while True:
        page, (left, top, right, bottom), text = picture(sources, random)
        slack = 0.15 * (bottom - top)
        for line in find_lines(page):
            own_left, own_top, own_right, own_bottom = line.on_page(0, 0, *line.strip.shape[::-1])
            overlap = (min(bottom, own_bottom) - max(top, own_top)) / (bottom - top)
            if not text or overlap < 0.1 or own_right < left or own_left > right:
                if random.random() < SCRAP_SHARE:
                    yield line.strip, ""
            elif overlap > 0.65 and own_left < left + slack and own_right > right - slack:
                yield line.strip, text
