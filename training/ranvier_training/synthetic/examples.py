"""Generated training examples. Each passes through the real preparation, so the network meets its leftovers."""

from collections.abc import Iterator, Sequence

from numpy.random import Generator

from ranvier.inputs.digits import normalise
from ranvier.inputs.ink import Gray
from ranvier_training.synthetic import marks, scenes

NO_DIGIT = 10
_SHARES = {
    "real digit": 0.5,
    "drawn digit": 0.22,
    "printed digit": 0.03,
    "letter": 0.1,
    "scribble": 0.1,
    "several digits": 0.02,
    "noise": 0.03,
}
_SCENES = [
    *scenes.SCENES.values(),
    scenes.ruled,
    scenes.ruled,
    scenes.thick,
    scenes.hairline,
    scenes.wide,
    scenes.out_of_its_box,
]
_SCENES.remove(scenes.off_centre)  # slow to draw, and the same as a clean image once cropped


def generate(inks: Sequence[tuple[Gray, int]], count: int, random: Generator) -> Iterator[tuple[Gray | None, int]]:
    """`count` examples: those digits in messy scenes, drawn and printed digits, and marks that are no digit."""
    for kind in random.choice(list(_SHARES), count, p=list(_SHARES.values())):
        label = NO_DIGIT
        match kind:
            case "real digit":
                ink, label = inks[int(random.integers(len(inks)))]
            case "drawn digit":
                label = int(random.integers(10))
                ink = marks.digit(label, random)
            case "printed digit":
                label = int(random.integers(10))
                ink = marks.printed(str(label), random)
            case "letter":
                ink = marks.letter(random)
            case "scribble":
                ink = marks.scribble(random)
            case "several digits":  # with no 1, which might pass for part of its neighbour
                chosen = [inks[index] for index in random.integers(len(inks), size=12).tolist()]
                ink = scenes.in_a_line([ink for ink, digit in chosen if digit != 1][: random.integers(2, 6)], random)
            case _:
                yield normalise(marks.noise(random)), label
                continue
        is_messy = kind == "real digit" or random.random() < (0.15 if label == NO_DIGIT else 0.4)
        scene = _SCENES[random.integers(len(_SCENES))] if is_messy else scenes.clean
        yield normalise(scene(ink, random)), label
