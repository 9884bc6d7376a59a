"""`ranvier predict` on tables: one result for each row, beside the row as it was."""

import csv
import datetime
import json

import openpyxl
import pandas as pd
import pytest

import ranvier
from support.servers import ranvier as command

HEADER = "sepal length,sepal width,petal length,petal width"
FLOWERS = f"{HEADER}\n5.1,3.5,1.4,0.2\n6.7,3.0,5.2,2.3\n"
TICKETS = 'id,Text,label\n007,"A wonderful, moving film",a\n008,=HYPERLINK("x") dull and awful,é\n-9,,c\n'


def predict(folder, model, content, *options, name="in.csv", check=True):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return command("predict", model, name, *options, cwd=folder, check=check)


def results(finished):
    return [json.loads(line) for line in finished.stdout.splitlines()]


def rows_of(path):
    if path.suffix == ".xlsx":
        cells = list(openpyxl.load_workbook(path).active)
        assert "f" not in {cell.data_type for row in cells for cell in row}
        return [["" if cell.value is None else str(cell.value) for cell in row] for row in cells]
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, delimiter="\t" if path.suffix == ".tsv" else ","))


SAME_FLOWERS = {
    "any order and case": "n,PETAL_WIDTH,Petal Length,sepalWidth,sepal-length\nx,0.2,1.4,3.5,5.1\ny,2.3,5.2,3,6.7\n",
    "no header": FLOWERS.partition("\n")[2],
    "a title of two cells": f"Report:,Irises,,\nSurvey,May,,\n{FLOWERS}",
    "units": FLOWERS.replace("\n", "\ncm,cm,cm,cm\n", 1),
    "dashes for units": FLOWERS.replace("\n", "\n-,-,,\n", 1),
    "a total": f"name,{HEADER}\na,5.1,3.5,1.4,0.2\nb,6.7,3.0,5.2,2.3\nTotal,11.8,6.5,6.6,2.5\n\nSource: Fisher\n",
    "three decimals after a comma": f"{HEADER.replace(',', ';')}\n5,100;3,500;1,400;0,200\n6,700;3,000;5,200;2,300\n",
    "UTF-16": FLOWERS.replace(",", "\t").encode("utf-16"),
}


@pytest.mark.parametrize("kind", SAME_FLOWERS)
def test_a_table_as_people_save_it_gives_what_a_clean_one_does(tmp_path, kind):
    content, model = SAME_FLOWERS[kind], ranvier.load("iris-perceptron")
    (tmp_path / "in.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    given = [result["probabilities"] for result in model.predict(tmp_path)]
    assert given == [result["probabilities"] for result in model.predict([[5.1, 3.5, 1.4, 0.2], [6.7, 3, 5.2, 2.3]])]


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx"])
def test_the_output_keeps_every_column_and_holds_no_formula(tmp_path, suffix):
    finished = predict(tmp_path, "sentiment-transformer", TICKETS, "--output", f"out.{suffix}", check=False)
    header, *rows = rows_of(tmp_path / f"out.{suffix}")
    formula = "'" * (suffix != "xlsx") + '=HYPERLINK("x") dull and awful'
    assert header[:6] == ["id", "Text", "label", "input", "predicted_label", "confidence"]
    assert [[*row[:5], row[-1]] for row in rows] == [
        ["007", "A wonderful, moving film", "a", "in.csv:2", "positive", ""],
        ["008", formula, "é", "in.csv:3", "negative", ""],
        ["-9", "", "c", "in.csv:4", "", "the text has no words"],
    ]
    assert (finished.returncode, finished.stderr) == (1, "ranvier: in.csv:4: the text has no words\n")


def test_a_workbook_keeps_its_dates_and_numbers_and_its_sheet_can_be_chosen(tmp_path):
    book, row = openpyxl.Workbook(), [datetime.datetime(2024, 5, 1), 7, 5.1, 3.5, 1.4, 0.2]
    book.active.append(["Costs", 12])
    book.create_sheet("Read me").append(["Only a note"])
    sheet = book.create_sheet("Flowers")
    for cells in (["Survey"], [], ["day", "code", *HEADER.split(",")], row):
        sheet.append(cells)
    sheet["B4"].number_format = "000"
    book.save(tmp_path / "in.xlsx")
    assert "--sheet: 'Sheet', 'Flowers'" in command("predict", "iris-perceptron", tmp_path, check=False).stderr
    for output in ("out.xlsx", "out.csv"):
        command("predict", "iris-perceptron", "in.xlsx", "--sheet", "flowers", "--output", output, cwd=tmp_path)
    assert [cell.value for cell in openpyxl.load_workbook(tmp_path / "out.xlsx").active[2]][:8] == [
        *row,
        "in.xlsx:4",
        "setosa",
    ]
    assert rows_of(tmp_path / "out.csv")[1][:3] == ["2024-05-01", "007", "5.1"]


def test_a_long_table_keeps_its_order_and_each_fault_its_row(tmp_path):
    rows = [f"{n},{'5.1,3.5,1.4,0.2' if n % 2 else '6.7,3.0,5.2,2.3'}" for n in range(100_000)]
    rows[70_001], rows[70_002] = "70001,5.1,wide,1.4,0.2", "70002,1,2,3,4,5"
    table = "\n".join([f"n,{HEADER}", *rows, "Total,1,2,3,4"])
    finished = predict(tmp_path, "iris-perceptron", table, "--output", "out.csv", check=False)
    scored = pd.read_csv(tmp_path / "out.csv", keep_default_na=False, dtype=str)
    assert scored.n.tolist() == list(map(str, range(100_000)))
    assert scored.label.tolist() == [
        "" if n in (70_001, 70_002) else ("virginica", "setosa")[n % 2] for n in range(100_000)
    ]
    assert scored.error[70_001:70_003].str[:30].tolist() == [
        "column 'sepal width' is 'wide'",
        "it has 6 cells, not 5; quote a",
    ]
    assert "line 100002 is left out" in finished.stderr


def test_a_stray_quote_in_a_tsv_swallows_no_row(tmp_path):
    table = 'text\tn\n"Great\t1\nSlow\t2\nA 27" screen\t3\n"He said ""no"""\t4\n'
    texts = [
        [token["text"] for token in r["tokens"]] for r in results(predict(tmp_path, "pos-rnn", table, name="a.tsv"))
    ]
    assert list(map("".join, texts)) == ['"Great', "Slow", 'A27"screen', 'Hesaid"no"']


def test_a_byte_order_mark_is_honoured_and_another_encoding_can_be_named(tmp_path):
    def words(content, *options):
        finished = predict(tmp_path, "pos-rnn", content, "--lines", *options, name="a.txt", check=False)
        return [result.get("error") or result["tokens"][0]["text"] for result in results(finished)]

    text = "Café\r\nZoë\r\n"
    assert words(text.encode("utf-16")) == words(text.encode("cp1252"), "--encoding", "cp1252") == ["Café", "Zoë"]
    assert "--encoding" in words(text.encode("cp1252"))[0]


def test_the_column_of_texts_is_found_or_asked_for(tmp_path):
    table = "question,answer\nIs it good,It is lovely\nIs it long,It is boring\n"
    assert "--text-column" in predict(tmp_path, "sentiment-transformer", table, check=False).stderr
    assert "--text-column" in predict(tmp_path, "sentiment-rnn", "id,label\n1,a\n", name="b.csv", check=False).stderr
    answers = results(predict(tmp_path, "sentiment-transformer", table, "--text-column", "Answer"))
    model, frame = ranvier.load("sentiment-transformer"), pd.read_csv(tmp_path / "in.csv")
    records = frame.rename(columns={"answer": "text"}).to_dict("records")
    for given in (
        answers,
        model.predict(frame[["answer"]]),
        model.predict(frame, text_column="answer"),
        model.predict(records),
    ):
        assert [result["label"] for result in given] == ["positive", "negative"]


def test_any_option_of_the_task_can_be_set(tmp_path):
    (result,) = results(predict(tmp_path, "words-skipgram", "violin", "--set", "top=2", name="a.txt"))
    assert len(result["words"]) == 2
    assert "tpo" in predict(tmp_path, "words-skipgram", "violin", "--set", "tpo=2", name="a.txt", check=False).stderr


def test_an_unknown_output_suffix_is_refused(tmp_path):
    assert "cannot write .xls" in predict(tmp_path, "iris-perceptron", FLOWERS, "--output", "a.xls", check=False).stderr
    assert not (tmp_path / "a.xls").exists()
