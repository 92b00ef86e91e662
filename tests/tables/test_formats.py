import zipfile

import numpy as np
import pytest
from nibabel import cifti2

from bids_myelin.errors import DataError
from bids_myelin.tables.joining import join_tables
from bids_myelin.tables.table import read_people

SPREADSHEET = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
LINKS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def write_workbook(path, sheets, merged=()):
    def cell(value):
        if isinstance(value, str) and value.startswith("#"):
            return f'<c t="e"><v>{value}</v></c>'
        if isinstance(value, str):
            return f'<c t="inlineStr"><is><t>{value}</t></is></c>'
        return f"<c><v>{value}</v></c>"

    def links(*targets):
        each = (
            f'<Relationship Id="r{n}" Type="{LINKS}/{kind}" Target="{target}"/>'
            for n, (kind, target) in enumerate(targets)
        )
        return f"<Relationships>{''.join(each)}</Relationships>"

    listed = "".join(f'<sheet name="{s}" sheetId="{n}" r:id="r{n}"/>' for n, s in enumerate(sheets))
    with zipfile.ZipFile(path, "w") as file:
        book = f'<workbook xmlns="{SPREADSHEET}" xmlns:r="{LINKS}"><sheets>{listed}</sheets>'
        file.writestr("xl/workbook.xml", f"{book}</workbook>")
        file.writestr("_rels/.rels", links(("officeDocument", "xl/workbook.xml")))
        targets = (("worksheet", f"worksheets/{name}.xml") for name in sheets)
        file.writestr("xl/_rels/workbook.xml.rels", links(*targets))
        for name, rows in sheets.items():
            data = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
            merges = "".join(f'<mergeCell ref="{cells}"/>' for cells in merged)
            text = f"<sheetData>{data}</sheetData><mergeCells>{merges}</mergeCells>"
            text = f"<worksheet>{text}</worksheet>"
            file.writestr(f"xl/worksheets/{name}.xml", text)
    return path


def with_far_cell(folder, cell):
    small = write_workbook(folder / "small.xlsx", {"Data": [["ID", "x"], [1, 2]]})
    row = f'<row r="1048576">{cell}</row></sheetData>'.encode()
    with zipfile.ZipFile(small) as source, zipfile.ZipFile(folder / "far.xlsx", "w") as file:
        for name in source.namelist():
            file.writestr(name, source.read(name).replace(b"</sheetData>", row))
    return folder / "far.xlsx"


def write_pscalar(path, maps):
    models = [cifti2.BrainModelAxis.from_surface([n], 2, "CortexLeft") for n in range(2)]
    parcels = cifti2.ParcelsAxis.from_brain_models(list(zip(("V1", "V2"), models, strict=True)))
    values = np.array(list(maps.values()), dtype=np.float32)
    cifti2.Cifti2Image(values, (cifti2.ScalarAxis(list(maps)), parcels)).to_filename(path)
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252", "latin-1"])
def test_letters_survive_each_encoding(tmp_path, encoding):
    (tmp_path / "t.csv").write_text("ID,site\n1,Zürich\n2,Besançon\n", encoding=encoding)
    assert read_people(tmp_path / "t.csv").text("site") == ["Zürich", "Besançon"]


def test_a_workbook_gives_its_first_table_and_names_the_other_sheets(tmp_path):
    rows = [["Thickness"], ["SubjID", "x", "note"], [7, 1.234, "a,b"], [8, "#DIV/0!", "c\nd"]]
    table = read_people(write_workbook(tmp_path / "t.xlsx", {"About": [["Wave 1"]], "Data": rows}))
    assert (table.participants(), table.text("note")) == (["7", "8"], ["a,b", "c d"])
    np.testing.assert_array_equal(table.numbers("x"), [1.234, np.nan])
    assert table.lines.tolist() == [3, 4]
    assert "the sheet Data is read, and not About" in table.notes[0]
    write_workbook(tmp_path / "t.xlsx", {"Left": rows, "Right": [["ID", "y"], [7, 2]]})
    assert read_people(tmp_path / "t.xlsx:Right").numbers("y").tolist() == [2]
    with pytest.raises(DataError, match="Did you mean 'Right'"):
        read_people(tmp_path / "t.xlsx:Rigth")


def test_a_key_to_some_codes_is_not_taken_for_the_data(tmp_path):
    data = [["IXI_ID", *"abcde"], [7, *range(5)], [8, *range(5)]]
    book = write_workbook(tmp_path / "t.xlsx", {"Table": data, "Key": [["ID", "ETHNIC"], [1, "A"]]})
    assert read_people(book).participants() == ["7", "8"]


def test_a_cell_that_is_merged_over_rows_holds_for_each(tmp_path):
    rows = [["ID", "About", "", ""], ["", "visit", "site", "x"]]
    rows += [[7, 1, "Oslo", 2.5], ["", 2, "", ""], [8, 1, "", 2.7]]
    merged = ("A1:A2", "B1:D1", "A3:A4", "C3:C5")
    table = read_people(write_workbook(tmp_path / "t.xlsx", {"Data": rows}, merged))
    assert list(table.rows_by_visit()) == [("7", "1"), ("7", "2"), ("8", "1")]
    assert (table.text("site"), table.text("x")) == (["Oslo"] * 3, ["2.5", "", "2.7"])


def write_opendocument(path, rows_spanned):
    def row(*cells):
        each = (f'<table:table-cell office:value-type="{kind}" {value}/>' for kind, value in cells)
        return f"<table:table-row>{''.join(each)}</table:table-row>"

    span = f'table:number-rows-spanned="{rows_spanned}"'
    rows = row(*(("string", f'office:string-value="{name}"') for name in ("ID", "x")))
    rows += row(*(("float", f'office:value="{number}" {span}') for number in (7, 2.5)))
    with zipfile.ZipFile(path, "w") as file:
        file.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        file.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        file.writestr("content.xml", f'<table:table table:name="Data">{rows}</table:table>')
    return path


def test_an_opendocument_sheet_is_read_unless_it_merges_rows(tmp_path):
    table = read_people(write_opendocument(tmp_path / "t.ods", 1))
    assert (table.participants(), table.text("x")) == (["7"], ["2.5"])
    for rows_spanned in (2, 12):
        with pytest.raises(DataError, match="merged over several rows"):
            read_people(write_opendocument(tmp_path / "merged.ods", rows_spanned))


def test_regions_of_one_name_take_the_side_of_their_file(tmp_path):
    sheets = {
        "Right": [["ID", "CA1", "CA3", "eTIV"], [8, 5, 6, 90], [7, 7, 8, 80]],
        "Left": [["ID", "CA1", "CA3", "eTIV"], [7, 1, 2, 80], [8, 3, 4, 90]],
    }
    book = write_workbook(tmp_path / "t.xlsx", sheets)
    table = join_tables([read_people(tmp_path / f"{book.name}:{name}") for name in sheets])
    assert table.participants() == ["8", "7"]
    values = [table.numbers(name).tolist() for name in ("lh_CA1", "rh_CA1", "eTIV")]
    assert values == [[3, 1], [5, 7], [90, 80]]


@pytest.mark.parametrize("name", ["t.xlsx", "t.pscalar.nii"])
def test_a_damaged_file_is_named(tmp_path, name):
    (tmp_path / name).write_text("ID,x\n1,2\n")
    with pytest.raises(DataError, match=rf"{name} is .*damaged"):
        read_people(tmp_path / name)


def test_parcellated_maps_are_people_by_their_names_or_their_files(tmp_path):
    files = {
        "all.pscalar.nii": {"101_MyelinMap_BC": [1.1, 1.2], "201_MyelinMap_BC": [1.3, np.nan]},
        "301.MyelinMap.pscalar.nii": {"#1": [1.5, 1.6]},
        "sub-04_ses-2_myelin.pscalar.nii": {"myelin": [1.7, 1.8]},
    }
    table = join_tables([read_people(write_pscalar(tmp_path / n, m)) for n, m in files.items()])
    assert list(table.rows_by_visit()) == [("101", ""), ("201", ""), ("301", ""), ("4", "2")]
    np.testing.assert_array_equal(table.numbers("V2"), [1.2, np.nan, 1.6, 1.8])
    measures = {"myelin": [1, 2], "thickness": [2, 3]}
    with pytest.raises(DataError, match="do not tell people apart"):
        read_people(write_pscalar(tmp_path / "sub-01.pscalar.nii", measures))


def test_tables_join_by_person_and_keep_their_own_lines(tmp_path):
    texts = {
        "a.csv": "ID,session,x,tiv,z\n1,1,2.1,9,1\n1,2,2.2,9,1\n2,1,2.3,8,1\n",
        "b.csv": "SubjID;y;TIV;z;w\nsub-02;3,5;8;1;4\nsub-01;3,25;9;2;oops\n",
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    table = join_tables([read_people(tmp_path / name) for name in texts])
    assert table.numbers("y").tolist() == [3.25, 3.25, 3.5]
    assert table.numbers("x").tolist() == [2.1, 2.2, 2.3]
    assert table.numbers("tiv").tolist() == [9, 9, 8]
    with pytest.raises(DataError, match=r"a\.csv and .*b\.csv both have a column z"):
        table.numbers("z")
    with pytest.raises(DataError, match=r"b\.csv, line 3: w is 'oops'"):
        table.numbers("w")


def test_a_far_cell_counts_towards_the_limit_only_if_it_is_filled(tmp_path):
    assert len(read_people(with_far_cell(tmp_path, '<c r="XFD1048576" s="0"/>'))) == 1
    with pytest.raises(DataError, match="over the limit"):
        read_people(with_far_cell(tmp_path, '<c r="XFD1048576" s="0"><v>1</v></c>'))
