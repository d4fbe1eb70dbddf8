"""Case tables and clinical sheets, as people save them."""

import numpy as np
import openpyxl
import pytest
from dicom_support import T2, slices_of, write
from support import oblique_affine

from zonehop.studies.case import Case
from zonehop.studies.clinical import join_sheet
from zonehop.studies.discovery import find_cases
from zonehop.studies.errors import InputError
from zonehop.studies.volume import Volume


def cases_in(text, folder, encoding="utf-8"):
    (folder / "cases.csv").write_bytes(text.encode(encoding))
    return find_cases(folder / "cases.csv")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "case,t2,psa\n007,scäns/é.nii,7.5\n",
        "Case;T2;PSA (µg/L)\r\n007;scäns\\é.nii;7,5\r\n;;\r\n",
        'Our cohort,,\n\n case , t2 , PSA (ng/ml) ,note\n\n007, scäns/é.nii,"7,5 ng/ml","two,\nlines"\n',
        "case\tt2\tpsa\tPSA density\r007\tscäns/é.nii\t7.5E+00\t0.2\r",
    ],
)
def test_tables_as_spreadsheets_save_them(text, encoding, tmp_path):
    [case] = cases_in(text, tmp_path, encoding)
    assert (case.name, case.t2, case.psa, case.problem) == ("007", tmp_path / "scäns/é.nii", 7.5, None)


def test_a_workbook_is_read_from_the_sheet_that_has_the_header(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Read me"])
    sheet = workbook.create_sheet()
    for row in (["Case", "T2", "PSA"], [12, "a.nii", 7.5], ["b", "b.nii", "#N/A"]):
        sheet.append(row)
    workbook.save(tmp_path / "cases.xlsx")
    assert [(case.name, case.psa) for case in find_cases(tmp_path / "cases.xlsx")] == [("12", 7.5), ("b", None)]


@pytest.mark.parametrize(("text", "cause"), [("name,t2\na,a.nii", "no header row"), ("case,t2\n", "lists no cases")])
def test_a_table_without_cases_names_its_fault(text, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        cases_in(text, tmp_path)


@pytest.mark.parametrize(
    ("row", "problem", "doubt"),
    [
        ("a,b.nii,", "repeats the case of line 2", ""),
        ("b,b.nii,7,5", "more cells than the header", ""),
        ("b,,7", "has no `t2`", ""),
        (",b.nii,7", "has no `case`", ""),
        ('b,b.nii,"1,234"', "", "reads two ways"),
        ("b,b.nii,<0.1", "", "not a plain number"),
    ],
)
def test_a_faulty_cell_affects_its_own_row(row, problem, doubt, tmp_path):
    first, faulty, last = cases_in(f"case,t2,psa\na,a.nii,1\n{row}\nc,c.nii,3", tmp_path)
    assert [(case.name, case.psa, case.problem) for case in (first, last)] == [("a", 1, None), ("c", 3, None)]
    assert problem in (faulty.problem or "") and doubt in "".join(faulty.doubts)
    assert faulty.problem or faulty.psa is None


@pytest.mark.parametrize("last_note", ["plain", '2" wide', 'ends in a quote"'])
def test_a_stray_quote_swallows_no_row(last_note, tmp_path):
    cases = cases_in(f'case,t2,psa,note\na,a.nii,1,"large\nb,b.nii,2,\nc,c.nii,3,{last_note}\n', tmp_path)
    assert [(case.name, case.psa) for case in cases] == [("a", 1), ("b", 2), ("c", 3)]


def test_a_sheet_joins_by_accession_number_then_patient_and_never_guesses(tmp_path):
    scan = Volume(np.arange(16 * 16 * 6).reshape(16, 16, 6), oblique_affine())
    visits = [("0042", "A1"), ("0042", "A2"), ("77", "B1"), ("88", "C1"), ("99", "D1"), ("55", "E1")]
    for number, (patient, accession) in enumerate(visits):
        tags = {"PatientID": patient, "AccessionNumber": accession}
        write(slices_of(scan, 4, f"N^{number}", **T2, **tags), tmp_path / f"in/{number}")
    (tmp_path / "sheet.csv").write_text(
        "Patient ID,Accession No.,PSA,Age\n42,A1,1,60\n42,A2,2,61\n77,,3,70\n88,,4,80\n88,,5,81\n99,D2,6,90\n"
        "56,E1,7,50\nnifti,,8,40\n"
    )
    joined = join_sheet([*find_cases(tmp_path / "in"), Case(name="nifti_t2")], tmp_path / "sheet.csv")
    assert [case.psa for case in joined.cases] == [1, 2, 3, None, None, None, 8]
    assert (joined.cases[1].columns["age"], "Lines 5, 6" in joined.cases[3].doubts[0]) == ("61", True)
    assert [note.split(" of ")[0] for note in joined.notes[2:]] == ["Line 7", "Line 8"]
    assert [note.split()[0] for note in joined.notes[:2]] == [case.name for case in joined.cases[4:6]]
