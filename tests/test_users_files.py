"""Files as people really save them give what clean ones do, or a message with the file, line and cause."""

import shutil

import pytest

from ranvier.errors import RanvierError
from ranvier_training.datasets import labelled, tables, transcribed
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


def saved(tmp_path, text, name="data.csv"):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return tmp_path / name


@pytest.mark.parametrize(
    "text",
    [
        *(change(TEXTS) for change in EVERY_TABLE.values()),
        'Label;Text\npos;Good, really\nneg;"He said ""no"""\nPOS;Fine\nneg ; Bad\n',
        'sep=;\nfeeling;words\npos;Good, really\nneg;He said "no"\npos;Fine\nneg;Bad\n',
        'Good, really\tpos\nHe said "no"\tneg\nFine\tpos\nBad\tneg\n',
    ],
)
def test_texts(tmp_path, text):
    expected = [("Good, really", "pos"), ('He said "no"', "neg"), ("Fine", "pos"), ("Bad", "neg")]
    assert [example[:2] for example in tables.read_texts(saved(tmp_path, text))] == expected


@pytest.mark.parametrize(
    "text",
    [
        *(change(ROWS) for change in EVERY_TABLE.values()),
        ROWS.replace(",", ";").replace(".", ","),
        ROWS.replace(",", "\t"),
        ROWS.replace(",", " , "),
        "kind,width,mass\na,1.5,20\nb,2.25,3e1\nA,1,40\nb,3,50.5\n",
    ],
)
def test_rows(tmp_path, text):
    expected = [([1.5, 20], "a"), ([2.25, 30], "b"), ([1, 40], "a"), ([3, 50.5], "b")]
    assert [example[:2] for example in tables.read_rows(saved(tmp_path, text))[0]] == expected


@pytest.mark.parametrize(
    "text",
    [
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
        (tables.read_rows, ROWS + "2,n/a,b\n", "data.csv, line 6: cell 2 is 'n/a'"),
        (tables.read_rows, ROWS + '2,"1,234",b\n', "line 6: cell 2 is '1,234'"),
        (tables.read_rows, ROWS + "2,3,\n", "line 6: the label is empty"),
        (tables.read_texts, TEXTS + "So, so,neg\n", "line 6: 3 cells"),
        (tables.read_texts, TEXTS + '"Unclosed,neg\nFine,pos\n', "line 6"),
        (tables.read_texts, "a,b,c\nSome text,x,y\nMore text,x,y\n", "which column"),
        (tables.read_texts, TEXTS.encode("utf-16"), "data.csv: the text is not utf-8"),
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
