"""Tiny data sets, made up here, in the forms that users bring."""

import itertools

import numpy as np

from support.pictures import digit, written

SUBJECTS, VERBS, PLACES = ["Ann", "Bob", "Cy", "Dee"], ["loves", "hates", "adores", "loathes"], ["Rome", "Oslo", "Lima"]
SENTENCES = list(itertools.product(SUBJECTS, VERBS, PLACES))


def images(folder, labels, each=8):
    """`labels` gives the digit whose shape each label has."""
    for (label, value), number in itertools.product(labels.items(), range(each)):
        (folder / label).mkdir(parents=True, exist_ok=True)
        digit(value, 60, pen=4 + number % 4).rotate(3 * number - 10, fillcolor=255).save(
            folder / label / f"{number}.png"
        )
    return folder


def numbers(folder, table):
    """Pictures whose names are their texts, and a CSV file."""
    (folder / "scans").mkdir(parents=True)
    for text in ("007", "12.5", "40"):
        written(text).save(folder / "scans" / f"{text.replace('.', '_')}.png")
    (folder / "labels.csv").write_text(table, encoding="utf-8")
    return folder


def conllu(path):
    rows = (zip(words, ("WHO", "DOES", "WHERE"), strict=True) for words in SENTENCES)
    blocks = (
        "".join(f"{n}\t{word}\t_\t{tag}" + "\t_" * 6 + "\n" for n, (word, tag) in enumerate(row, 1)) for row in rows
    )
    path.write_text("\n".join(blocks))
    return path


def iob2(path):
    path.write_text("".join(f"{who} B-FAN\n{verb} O\nOld B-CITY\n{place} I-CITY\n\n" for who, verb, place in SENTENCES))
    return path


def texts(path):
    rows = (
        f'"{who} {verb} {place}, truly",{"warm" if verb in VERBS[::2] else "cold"}\n' for who, verb, place in SENTENCES
    )
    path.write_text("text,label\n" + "".join(rows))
    return path


def rows(path):
    points = np.random.default_rng(0).random((60, 2)) * (1, 900) + np.repeat([[0, 0], [2, 0]], 30, axis=0)
    path.write_text(
        "width,mass,kind\n" + "".join(f"{w:.2f},{m:.1f},{'wide' if w > 1.5 else 'slim'}\n" for w, m in points)
    )
    return path
