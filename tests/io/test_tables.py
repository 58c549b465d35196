import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from slrzoo import UserError
from slrzoo.io import tables
from slrzoo.io.files import atomic
from slrzoo.io.tables import read_table, write_table
from tests.helpers import rows

CLEAN = "path,label\na.npy,007\nb.npy,NA\nج.npy,شكرا\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , ").replace("path", "PATH").replace("label", "Label"),
        "My clips, recorded in May\n\n" + CLEAN.replace("\n", "\n,\n\n"),
        CLEAN.replace("\n", ",,\n"),
    ],
)
def test_ordinary_variants_read_alike(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text.encode())
    table = read_table(tmp_path / "t.csv", ["path", "label"])
    assert table.column("path") == ["a.npy", "b.npy", "ج.npy"]
    assert table.column("label") == ["007", "NA", "شكرا"]


def test_the_sheet_with_the_columns_is_found(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["notes"])
    sheet = book.create_sheet()
    for row in [["Title"], [], ["Path", "Label"], ["a.npy", 7]]:
        sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx", ["path", "label"]).rows == [["a.npy", "7"]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (CLEAN.encode("cp1256"), "not UTF-8"),
        (b"path,label\na.npy,thank,you\n", "line 2: more cells"),
    ],
)
def test_a_bad_table_names_the_cause(tmp_path, content, cause):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(UserError, match=cause):
        read_table(tmp_path / "t.csv", ["path"])


def test_rows_past_the_limit_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MAX_ROWS", 2)
    (tmp_path / "t.csv").write_text(CLEAN)
    with pytest.raises(UserError, match="limit of 2 rows"):
        read_table(tmp_path / "t.csv", ["path"])


@given(st.lists(st.text("=+-@',;\"aب1", min_size=1), min_size=1))
def test_text_is_never_a_formula_and_reads_back(tmp_path_factory, labels):
    path = tmp_path_factory.mktemp("table") / "t.csv"
    write_table(path, ["label", "n"], [(label, -1) for label in labels])
    assert not any(row["label"][0] in "=+-@" for row in rows(path))
    assert read_table(path, ["label", "n"]).column("label") == labels


def test_a_failed_write_leaves_the_old_file_alone(tmp_path):
    (tmp_path / "f").write_text("old")
    with pytest.raises(OSError), atomic(tmp_path / "f") as partial:
        partial.write_text("half")
        raise OSError("disk full")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
