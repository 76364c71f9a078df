import gzip
from pathlib import Path

import pytest

from selfmend.errors import SelfmendError
from selfmend.files import Row, limits, read_rows

CLEAN = [{"question": "1+1, say?", "answer": "2"}, {"question": "Café?", "answer": "3"}]
ONE, TWO = '{"question": "1+1, say?", "answer": "2"}', '{"question": "Café?", "answer": "3"}'


def saved(folder: Path, name: str, content: str | bytes) -> Path:
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("q.jsonl", f"\ufeff{ONE}\r\n\r\n{TWO}"),
        ("q.jsonl", f"[{ONE},\n{TWO}]"),
        ("q.json", f"{ONE}\n{TWO}\n"),
        ("q.json", f'{{"version": 1, "data": [{ONE}, {TWO}]}}'),
        ("q.JSONL.gz", gzip.compress(f"{ONE}\n{TWO}\n".encode(), mtime=0)),
        ("q.csv", '\ufeffquestion,answer\r\n"1+1, say?",2\r\n,\r\nCafé?,3\r\n'),
        ("q.csv", "sep=;\nquestion;answer;\n1+1, say?;2;\nCafé?;3;\n"),
        ("q.csv", 'Quiz, week 3\nBy:,Ann\n\nquestion, answer\n"1+1, say?", 2\nquestion, answer\nCafé?, 3'),
        ("q.tsv", "\tquestion\tanswer\r\t1+1, say?\t2\r\tCafé?\t3"),
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_rows(tmp_path, name, content):
    assert [row.fields for row in read_rows(saved(tmp_path, name, content))] == CLEAN


def test_places_count_the_lines_of_the_file(tmp_path):
    table = read_rows(saved(tmp_path, "q.csv", 'Title\n\nquestion,answer\n"two\nlines",1\nx,2\n'))
    assert [row.place for row in table] == ["q.csv, line 4", "q.csv, line 6"]
    lines = read_rows(saved(tmp_path, "q.jsonl", f"{ONE}\n\n{TWO}\n"))
    assert [row.place for row in lines] == ["q.jsonl, line 1", "q.jsonl, line 3"]


def test_json_keeps_its_names_and_values(tmp_path):
    (row,) = read_rows(saved(tmp_path, "q.jsonl", '{" Answer": 18.0, "tags": [{"a": 1}], "x": NaN}'))
    assert row.fields == {" Answer": 18.0, "tags": [{"a": 1}], "x": None}


def test_a_cell_may_be_longer_than_the_csv_default(tmp_path):
    (row,) = read_rows(saved(tmp_path, "q.csv", f"response,answer\n{'x' * 200_000},1\n"))
    assert len(row.text("response")) == 200_000


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("q.csv", "question,answer\nHow many?,1,340\n", "line 2: the value '340' is past the header"),
        ("q.csv", 'question,answer\n"open,1\nx,2\n', "line 2: a quoted value does not end"),
        ("q.csv", "question,answer,answer\nx,1,2\n", "line 1: two columns are named 'answer'"),
        ("q.csv", "question,answer\nCafé,1\n".encode("cp1252"), "line 2: this is not UTF-8"),
        ("q.csv", "question,answer\n", "no rows of data"),
        ("q.jsonl", f"{ONE[:-1]}\n{TWO}\n", "line 1: this is not valid JSON"),
        ("q.jsonl", f"{ONE}\n[1]\n", "line 2: a row must be an object"),
        ("q.jsonl", '{"answer": 1, "answer": 2}', "'answer' is given twice"),
        ("q.json", '{"question": {"0": "x"}, "answer": {"0": 1}}', 'orient="records"'),
        ("q.json", f'{{"train": [{ONE}], "test": [{TWO}]}}', "several lists of rows"),
        ("q.jsonl.gz", "plain", "Cannot read"),
        ("q.xlsx", "plain", "as a workbook"),
        ("q.parquet", "plain", "as Parquet"),
        ("q.docx", "plain", "unknown type"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(tmp_path, name, content, message):
    with pytest.raises(SelfmendError, match=message):
        read_rows(saved(tmp_path, name, content))


def test_the_size_limit_holds_after_decompression(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 1000)
    with pytest.raises(SelfmendError, match="more than the limit"):
        read_rows(saved(tmp_path, "q.jsonl.gz", gzip.compress(ONE.encode() * 100)))


@pytest.mark.parametrize(
    ("value", "text"),
    [(18.0, "18"), (100.0, "100"), (1e-7, "0.0000001"), (True, "true"), (None, ""), (0, "0")],
)
def test_text_finds_a_column_whatever_its_case(value, text):
    assert Row("q", {" Correct Answer ": value}).text("correct_answer") == text


def test_text_names_the_row_that_lacks_a_column():
    row = Row("q.jsonl, line 7", {"question": "x"})
    assert row.text("kind", "") == ""
    with pytest.raises(SelfmendError, match="line 7: there is no column 'answer', only 'question'"):
        row.text("answer")
