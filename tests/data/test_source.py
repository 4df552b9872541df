import bz2
import datetime as dt
import gzip
import io
import json
import lzma
import subprocess
import sys
import zipfile

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pyreadstat
import pytest

from cleartree._support.errors import DataError, MissingExtraError
from cleartree.data.read import reader
from cleartree.data.read.source import open_table
from tests.data.reading import as_lists, read, saved

CSV = b"x,y\n1,a\n2,b\n"
CELLS = {"x": ["1", "2"], "y": ["a", "b"]}
TYPED = {"amount": [1.5, None, 3.0], "town": ["Zürich", "007", None]}


def zipped(content, names=("table.csv", "__MACOSX/._table.csv", "README.txt")):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, content)
    return packed.getvalue()


PACKERS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zip": zipped}
SAVERS = {
    "parquet": lambda frame, path: frame.to_parquet(path),
    "feather": lambda frame, path: pyarrow.feather.write_feather(frame, path),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "json": lambda frame, path: frame.to_json(path, orient="records", indent=1),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "dta": pyreadstat.write_dta,
    "sav": pyreadstat.write_sav,
    "xpt": pyreadstat.write_xport,
}


@pytest.mark.parametrize("suffix", PACKERS)
def test_packed_files(tmp_path, suffix, monkeypatch):
    packed = PACKERS[suffix](CSV)
    assert read(saved(tmp_path, packed, f"t.csv.{suffix}"))[0] == CELLS
    with pytest.raises(DataError, match="damaged or cut short"):
        read(saved(tmp_path, packed[:-9], f"t.csv.{suffix}"))
    monkeypatch.setattr(reader, "FREE_UNPACKED_BYTES", 1 << 20)
    with pytest.raises(DataError, match="unpacks to more than the limit"):
        read(saved(tmp_path, PACKERS[suffix](b"0" * 2_000_000), f"t.csv.{suffix}"))


def test_the_content_corrects_a_wrong_suffix(tmp_path):
    assert read(saved(tmp_path, CSV.replace(b",", b"\t"), "export.xls"))[0] == CELLS
    for suffix in "parquet", "xlsx":
        SAVERS[suffix](pd.DataFrame(TYPED), path := tmp_path / f"t.{suffix}")
        assert read(path.replace(tmp_path / "t.csv"))[0] == TYPED


def test_open_document(tmp_path):
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    rows = "".join(
        f"<table:table-row><table:table-cell {cell}</table:table-cell></table:table-row>"
        for cell in (
            'office:value-type="string"><text:p>x</text:p>',
            'office:value-type="float" office:value="1.5">',
        )
    )
    with zipfile.ZipFile(path := tmp_path / "t.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:document-content {spaces}><office:body><office:spreadsheet><table:table table:name="S">'
            f"{rows}</table:table></office:spreadsheet></office:body></office:document-content>",
        )
    assert read(path)[0] == {"x": [1.5]}


def test_an_archive_of_two_tables_names_them(tmp_path):
    with pytest.raises(DataError, match=r"2 tables \(a.csv and b.csv\)"):
        read(saved(tmp_path, zipped(CSV, ["a.csv", "b.csv"]), "t.zip"))


@pytest.mark.parametrize("content", [CSV, gzip.compress(CSV, mtime=0), CSV.decode().encode("utf-16")])
def test_standard_input(monkeypatch, content):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    cells, info = read("-")
    assert (cells, info.origin) == (CELLS, "standard input")


@pytest.mark.parametrize("suffix", SAVERS)
def test_typed_formats(tmp_path, suffix):
    path = tmp_path / f"t.{suffix}"
    SAVERS[suffix](pd.DataFrame(TYPED), path)
    assert read(path)[0] == TYPED
    if suffix != "xpt":  # It does not record how many rows it has.
        with pytest.raises(DataError, match=path.name):
            read(saved(tmp_path, path.read_bytes()[: path.stat().st_size * 4 // 7], path.name))


def test_a_missing_library_names_its_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(MissingExtraError, match=r"cleartree\[stats\]"):
        read(saved(tmp_path, "anything", "t.dta"))


def test_value_labels_and_missing_codes(tmp_path):
    pyreadstat.write_sav(
        pd.DataFrame({"sex": [1, 2, 9, 1], "age": [20, 31, 98, 90]}),
        tmp_path / "t.sav",
        column_labels={"sex": "Sex at birth"},
        variable_value_labels={"sex": {1: "Male", 2: "Female", 9: "Refused"}, "age": {90: "90 or older"}},
        missing_ranges={"sex": [9], "age": [{"lo": 97, "hi": 99}]},
    )
    _, info = read(tmp_path / "t.sav")
    assert info.value_labels == {"sex": {"1": "Male", "2": "Female", "9": "Refused"}}
    assert info.missing_codes == {"sex": ("9",), "age": ("98",)}
    assert info.descriptions == {"sex": "Sex at birth"}
    frame = pd.DataFrame({"x": [1.0, "a", 3.0]})
    pyreadstat.write_dta(frame, tmp_path / "t.dta", missing_user_values={"x": ["a"]})
    assert read(tmp_path / "t.dta")[0] == {"x": [1, None, 3]}


def test_arff(tmp_path):
    head = "% note\n@RELATION r\n@attribute\t'a b'\t{'x, y', 1}\n@attribute n INTEGER\n"
    head += "@attribute d date 'yyyy'\n@data\n"
    cells, _ = read(saved(tmp_path, head + "'x, y',1.5,2020\n1,?,2021\n", "t.arff"))
    assert cells == {"a b": ["x, y", "1"], "n": [1.5, None], "d": [dt.date(2020, 1, 1), dt.date(2021, 1, 1)]}
    with pytest.raises(DataError, match=r"Line 8 of .*'5%' is not among"):
        read(saved(tmp_path, head + "1,2,2020\n'5%',2,2020\n", "t.arff"))


@pytest.mark.parametrize(
    ("ending", "is_sound"),
    [("}", True), ("} % a note", True), (",'p, q r'}", True), ("", False), (",p q}", False)],
)
def test_a_long_list_of_arff_levels_is_read_or_refused_at_once(tmp_path, ending, is_sound):
    levels = ",".join(f"v{number}" for number in range(60))
    path = saved(tmp_path, f"@relation r\n@attribute a {{{levels}{ending}\n@data\nv7\n{{}}\n", "t.arff")
    if is_sound:
        assert read(path)[0] == {"a": ["v7", "v0"]}
    else:
        with pytest.raises(DataError, match="Line 2 of"):
            read(path)


def test_json_lines_may_differ_in_keys_and_types(tmp_path):
    records = [{"a": 1, "b": True}, {"a": "n/a", "c": 2**70}]
    text = "\n".join(map(json.dumps, records))
    assert read(saved(tmp_path, text, "t.jsonl"))[0] == {
        "a": ["1", "n/a"],
        "b": [True, None],
        "c": [None, str(2**70)],
    }
    with pytest.raises(DataError, match=r"Line 3 of .* not JSON"):
        read(saved(tmp_path, text + "\n{", "t.jsonl"))


@pytest.mark.parametrize("orient", ["columns", "split", "table"])
def test_json_that_is_not_records_is_not_taken_for_one_row(tmp_path, orient):
    with pytest.raises(DataError, match="Save a list of records"):
        read(saved(tmp_path, pd.DataFrame(TYPED).to_json(orient=orient), "t.json"))


def test_a_workbook_as_people_lay_it_out(tmp_path):
    book = openpyxl.Workbook()
    book.active.title, book.active["A1"] = "Notes", "Read me"
    sheet = book.create_sheet("Data")
    for row in (
        [None, "Visits in spring"],
        [],
        [None, " code ", None, "seen", "mixed"],
        [None, 1, None, dt.date(2020, 1, 2), 2.5],
        [],
        [None, 2, None, None, "NA"],
    ):
        sheet.append(row)
    book.save(path := tmp_path / "t.xlsx")
    cells, info = read(path)
    assert cells == {"code": [1, 2], "seen": [dt.date(2020, 1, 2), None], "mixed": ["2.5", "NA"]}
    assert "the sheet 'Data'" in info.notices[0]
    assert read(path, sheet="notes")[0] == read(path, sheet=1)[0] == {"Read me": []}
    with pytest.raises(DataError, match=r"no sheet 'Dta'. It has 'Notes' and 'Data'"):
        read(path, sheet="Dta")
    sheet["XFD1048576"] = 1
    book.save(path)
    with pytest.raises(DataError, match="past the limit"):
        read(path)


def test_a_folder_is_one_table_in_natural_order(tmp_path):
    saved(tmp_path, "y,x\nc,3\n", "part.10.csv")
    saved(tmp_path, gzip.compress(CSV), "part.2.csv.gz")
    for name, content in {"part.3.csv": "", "part.4.csv": "x,y\n", "_SUCCESS": "?", "notes.md": "?"}.items():
        saved(tmp_path, content, name)
    assert read(tmp_path)[0] == read(f"{tmp_path}/part.*")[0] == {"x": ["1", "2", "3"], "y": ["a", "b", "c"]}
    saved(tmp_path, "x,z\n1,2\n", "part.5.csv")
    with pytest.raises(DataError, match=r"disagree: .* has 'y', which .*part.5.csv lacks"):
        read(tmp_path)


def test_notices_on_many_files_are_counted_where_they_are_not_shown(tmp_path):
    for number in range(12):
        saved(tmp_path, CSV + b",\n", f"part.{number}.csv")
    _, *shown, last = read(tmp_path)[1].notices
    assert len(shown) == 7 and all("1 blank row" in notice for notice in shown) and "5 more notices" in last


def test_partitioned_parquet(tmp_path):
    pq.write_to_dataset(pa.table({"year": [2019, 2020], "x": [1.5, 2.5]}), tmp_path, ["year"])
    pq.write_table(pa.table({"x": pa.nulls(1)}), tmp_path / "year=2020" / "zz.parquet")
    assert read(tmp_path)[0] == {"x": [1.5, 2.5, None], "year": [2019, 2020, 2020]}
    pq.write_table(pa.table({"x": ["one"]}), tmp_path / "year=2020" / "zz.parquet")
    with pytest.raises(DataError, match=r"column 'x' holds numbers in .* and text in .*zz.parquet"):
        read(tmp_path)


@pytest.mark.parametrize("fault", ["changed", "vanished"])
@pytest.mark.parametrize("as_folder", [False, True])
def test_a_file_that_changes_while_it_is_read(tmp_path, fault, as_folder):
    path = saved(tmp_path, CSV)
    with open_table(tmp_path if as_folder else path) as source:
        path.write_bytes(CSV + b"3,c\n") if fault == "changed" else path.unlink()
        with pytest.raises(DataError, match=f"table.csv {fault} while it was being read"):
            source.whole()


def test_absent_tables(tmp_path):
    saved(tmp_path, CSV, "patients.txt")
    for data, message in [
        (tmp_path / "patient.txt", "no file .*Did you mean 'patients.txt'"),
        (tmp_path / "*.csv", "No file matches"),
        (tmp_path, "holds no CSV"),
        ("x" * 5000, "no file"),
        (3, "must be a path"),
    ]:
        with pytest.raises(DataError, match=message):
            read(data)


def test_batches_are_bounded_and_add_up(tmp_path):
    pq.write_table(pa.table({"n": range(10), "t": list("abcdeabcde")}), path := tmp_path / "t.parquet")
    with open_table(path) as source:
        assert [as_lists(batch)["t"] for batch in source.batches(cells=8)] == [
            list("abcd"),
            list("eabc"),
            list("de"),
        ]


def test_reading_does_not_import_pandas(tmp_path):
    pd.DataFrame(TYPED).to_parquet(tmp_path / "t.parquet")
    saved(tmp_path, "x,y\n" + "".join(f"{n}.5,{n or 'NA'}\n" for n in range(90_000)))
    script = (
        "import sys; from cleartree.data.read.source import open_table\n"
        "for path in sys.argv[1:]:\n    with open_table(path) as source: source.whole()\n"
        "sys.exit('pandas' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script, *tmp_path.iterdir()], check=False).returncode == 0


@pytest.mark.parametrize("new_writer", [pa.ipc.new_file, pa.ipc.new_stream])
def test_compressed_arrow_is_held_to_the_unpacked_limit(tmp_path, monkeypatch, new_writer):
    table, path = pa.table({"x": pa.repeat(0, 300_000)}), tmp_path / "t.arrow"
    with new_writer(str(path), table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
        writer.write_table(table, max_chunksize=50_000)
    assert len(read(path)[0]["x"]) == 300_000
    monkeypatch.setattr(reader, "FREE_UNPACKED_BYTES", 1 << 20)
    with pytest.raises(DataError, match="unpacks to more than the limit"):
        read(path)
