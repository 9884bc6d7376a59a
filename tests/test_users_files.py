"""Files as people really save them give what clean ones do, or a message with the file, line and cause."""

import shutil
from math import nan

import pytest

from ranvier.errors import RanvierError
from ranvier_training.datasets import labelled, tables, transcribed
from ranvier_training.datasets.features import Earlier
from ranvier_training.datasets.labelled import DataOptions
from support import datasets

TEXTS = 'text,label\n"Good, really",pos\n"He said ""no""",neg\nFine,pos\nBad,neg\n'
ROWS = "width,mass,kind\n1.5,20,a\n2.25,30,b\n1,40,a\n3,50.5,b\n"
TAGGED = "Ann\tB-PER\nruns\tO\n\n#fun\tO\nin\tO\nNew\tB-LOC\nYork\tI-LOC\n"
NUMBERS = "file,text\n007.png,007\n12_5.png,12.5\n40.png,40\n"

EVERY_FILE = {
    "clean": str,
    "BOM and CRLF": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "blank lines around": lambda text: f"\n\n{text}\n\n",
    "no last newline": str.rstrip,
}
EVERY_TABLE = EVERY_FILE | {
    "a title": lambda text: f"Export of May\n\n{text}",
    "a padded title": lambda text: "Export" + "," * text.split("\n")[0].count(",") + f"\n{text}",
    "empty rows and columns": lambda text: "".join(f"{line},,\n,,\n" for line in text.splitlines()),
    "capitals in the header": lambda text: text.split("\n")[0].upper() + text[text.index("\n") :],
    "no header": lambda text: text.partition("\n")[2],
    "a numbering column": lambda text: "".join(f"{n or ''},{line}\n" for n, line in enumerate(text.splitlines())),
    "a repeated header": lambda text: text + text.split("\n")[0],
}


def read_texts(path):
    return tables.read_texts(path, DataOptions())


def read_rows(path, **options):
    return tables.read_rows(path, DataOptions(**options), Earlier())


def saved(tmp_path, text, name="data.csv"):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return tmp_path / name


@pytest.mark.parametrize(
    "text",
    [
        *(change(TEXTS) for change in EVERY_TABLE.values()),
        'Label;Text\npos;Good, really\nneg;"He said ""no"""\nPOS;Fine\nneg ; Bad\n',
        'sep=;\nfeeling;words\npos;Good, really\nneg;He said "no"\npos;Fine\nneg;Bad\n',
        'text,label\n"Good, really",pos\n"He said ""no""",neg\nFine,\x1b[32mpos\x1b[0m\nBad,neg\0\0\n',
        'Good, really\tpos\nHe said "no"\tneg\nFine\tpos\nBad\tneg\n',
    ],
)
def test_texts(tmp_path, text):
    expected = [("Good, really", "pos"), ('He said "no"', "neg"), ("Fine", "pos"), ("Bad", "neg")]
    assert [example[:2] for example in read_texts(saved(tmp_path, text))] == expected


@pytest.mark.parametrize(
    "text",
    [
        *(change(ROWS) for change in EVERY_TABLE.values()),
        ROWS.replace(",", ";").replace(".", ","),
        ROWS.replace(",", "\t"),
        ROWS.replace(",", " , "),
        "Report:,May\nBy:,Ann\n" + ROWS.replace("\n", "\nm,kg,\n", 1) + "7.75,140.5,Total\n",
        ROWS.replace("width,mass", "2023,2024"),
        "kind,width,mass\na,1.5,20\nb,2.25,3e1\nA,1,40\nb,3,50.5\n",
    ],
)
def test_rows(tmp_path, text):
    expected = [([1.5, 20], "a"), ([2.25, 30], "b"), ([1, 40], "a"), ([3, 50.5], "b")]
    assert [example[:2] for example in read_rows(saved(tmp_path, text)).examples] == expected


@pytest.mark.parametrize(
    ("separator", "cells", "numbers"),
    [
        ("\t", ["1,200.5", "1,200", "$3", "(4.5)"], [1200.5, 1200, 3, -4.5]),
        (";", ["1.200,5", "1.200", "3 €", "−4,5"], [1200.5, 1200, 3, -4.5]),
        (";", ["5,100", "4,900", "1,250", "2,000"], [5.1, 4.9, 1.25, 2]),
        ("\t", ["1 200,5", "1'300,5", "12%", "7-"], [1200.5, 1300.5, 0.12, -7]),
        (",", ["n/a", "", "NULL", "2"], [nan, nan, nan, 2]),
        (",", ["TRUE", "no", "Yes", "false"], [1, 0, 1, 0]),
    ],
)
def test_a_column_settles_how_its_numbers_are_written(tmp_path, separator, cells, numbers):
    text = "".join(f"{cell}{separator}{label}\n" for cell, label in zip(["x", *cells], ["label", *"abab"], strict=True))
    given = [example.input[0] for example in read_rows(saved(tmp_path, text)).examples]
    assert given == pytest.approx(numbers, nan_ok=True)


def test_each_column_is_used_or_left_out_with_a_reason(tmp_path, capsys):
    rows = (
        f"{n + 500},Ann {n},2024-05-{n + 1:02},{n * n % 7 / 2},{['N', 'S ', 'ｓ', ''][n % 4]},{n % 3},{n % 2}\n"
        for n in range(24)
    )
    path = saved(tmp_path, "customer,name,joined,spend,region,children,churned\n" + "".join(rows))
    with pytest.raises(RanvierError, match=r"'children' or column 'churned'; name it with --label"):
        read_rows(path)
    found = read_rows(path, label="Churned", ignore=("children",))
    assert [(feature.name, list(feature.categories)) for feature in found.features] == [
        ("spend", []),
        ("region", ["", "N", "S"]),
    ]
    told = capsys.readouterr().err
    for words in (
        "label: column 'churned', 0 (12)",
        "'customer', since it is an id",
        "'name', since",
        "dates",
        "--ignore",
    ):
        assert words in told


@pytest.mark.parametrize(
    "text",
    [
        TAGGED.replace("B-PER", "S-PER").replace("I-LOC", "E-LOC").replace("\t", " NN B-NP "),
        TAGGED.replace("B-PER", "U-PER").replace("I-LOC", "L-LOC"),
        *(change(TAGGED) for change in EVERY_FILE.values()),
        TAGGED.replace("\t", "  "),
        "-DOCSTART- -X- O\n\n" + TAGGED.replace("\t", " NN "),
        "# sent_id = 1\n1\tAnn\tB-PER\t-\n2\truns\to\t-\n \n"
        "1\t#fun\tO\t-\n2\tin\tO\t-\n3\tNew\tB-LOC\t-\n4\tYork\tI-LOC\t-\n",
    ],
)
def test_tagged_words(tmp_path, text):
    expected = [(["Ann", "runs"], ["B-PER", "O"]), (["#fun", "in", "New", "York"], ["O", "O", "B-LOC", "I-LOC"])]
    assert [(s.words, s.tags) for s in labelled.read_tagged(saved(tmp_path, text, "data.iob2"))] == expected


@pytest.mark.parametrize(
    ("read", "text", "words"),
    [
        (read_rows, ROWS + "2,heavy,b\n", "data.csv, line 6: column 'mass' is 'heavy'"),
        (read_rows, 'x,label\n"1,234",a\n5,a\n6,b\n7,b\n', "line 2: column 'x' is '1,234', which may be"),
        (read_rows, "x,target\n1,0.2\n2,0.3\n3,0.2\n4,1.5\n", "rows-regressor"),
        (read_texts, "id,label\n1,pos\n2,neg\n3,pos\n4,neg\n", "--text-column"),
        (read_texts, "mood\npos\nneg\npos\nneg\n", "label"),
        (read_rows, "a,b,species\n1.5,2.5,\n3.5,4.5,\n", "species.* is empty"),
        (read_rows, ROWS + "2,3,\n", "line 6: the label is empty"),
        (read_texts, TEXTS + "So, so,neg\n", "line 6: it has 3 cells"),
        (read_texts, TEXTS + '"Unclosed,neg\nFine,pos\n', "line 6"),
        (read_texts, "a,b,c\nSome text,x,y\nMore text,x,y\n", "which column"),
        (read_texts, (TEXTS + "Café,pos").encode("cp1252"), "data.csv: the text is not utf-8.*--encoding"),
        (labelled.read_tagged, TAGGED + "alone\n", "data.csv, line 8"),
        (labelled.read_tagged, "", "no tagged words"),
    ],
)
def test_a_faulty_file_names_the_place_and_cause(tmp_path, read, text, words):
    with pytest.raises(RanvierError, match=words):
        read(saved(tmp_path, text))


@pytest.mark.parametrize(
    "text",
    [
        *(change(NUMBERS) for kind, change in EVERY_TABLE.items() if kind != "a numbering column"),
        "Amount;Writer;Image\n'007;Ann;scans\\007.PNG\n12.5;Bob;./scans/12_5.png\n40;Cy;40.png\n",
    ],
)
def test_pictures_of_numbers_and_their_texts(tmp_path, text):
    pictures = transcribed.read(datasets.numbers(tmp_path, text))
    assert [(each.place[-7:], each.label) for each in pictures] == [
        ("007.png", "007"),
        ("2_5.png", "12.5"),
        ("/40.png", "40"),
    ]


@pytest.mark.parametrize(
    ("row", "words"), [("41.png,41", "line 5 .* named '41.png'"), ("40.png,", "empty"), ("40.png,4E+15", "spreadsheet")]
)
def test_a_faulty_list_of_pictures_names_the_line_and_cause(tmp_path, row, words):
    with pytest.raises(RanvierError, match=words):
        transcribed.read(datasets.numbers(tmp_path, NUMBERS + row))


def test_a_word_that_starts_with_a_hash_is_kept(tmp_path):
    text = "# a comment\n#fun NOUN\nis VERB\n# SYM\n\n# sent_id = 2\nDogs NOUN\n"
    assert [each.words for each in labelled.read_tagged(saved(tmp_path, text))] == [["#fun", "is", "#"], ["Dogs"]]


def test_images_in_a_folder_or_a_zip_among_litter(tmp_path):
    folder = datasets.images(tmp_path / "scans", {"ring": 0, "hook": 7}, 2)
    expected = [image[:2] for image in labelled.read_images(folder)]
    (folder / "ring/1.png").rename(folder / "ring/1.PNG")
    for litter in ("ring/Thumbs.db", "ring/._0.png", "__MACOSX/ring/0.png", "notes.txt"):
        (folder / litter).parent.mkdir(parents=True, exist_ok=True)
        (folder / litter).write_text("litter")
    (folder / "ring/loop").symlink_to(folder)
    for path in (folder, tmp_path / "scans.zip"):
        assert [image[:2] for image in labelled.read_images(path)] == expected
        (folder / "ring/loop").unlink(missing_ok=True)
        shutil.make_archive(tmp_path / "scans", "zip", tmp_path, "scans")
    (folder / "hook/2.png").write_text("damaged")
    with pytest.raises(RanvierError, match=r"hook/2\.png: not a readable image"):
        labelled.read_images(folder)
