"""Every patient appears once and can be traced, and who they are stays in the DICOM results and the key."""

import errno
import os
import shutil
import zipfile

import pytest
from dicom_support import T2, slices_of, write, write_study
from support import report_of, rows_of, save

from zonehop.studies.discovery import find_cases

HEADERS = {"PatientID": "MRN4471902", "AccessionNumber": "ACC880123", "StudyDate": "20240131"}
SECRETS = ("brien", "sean", "4471902", "880123", "19.03.47", "19470319", "okafor")


def names_in(*inputs):
    return [case.name for case in find_cases(inputs)]


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("a scan")
    return [root / name for name in names]


@pytest.mark.parametrize(
    ("files", "names"),
    [
        (["pat1/image.nii.gz", "pat10/image.nii.gz", "pat2/image.nii.gz"], ["pat1", "pat10", "pat2"]),
        (["pat1/mr/axial.nrrd", "pat2/mr/axial.nrrd"], ["pat1", "pat2"]),
        (["north/c1.nii", "north/c2.nii", "south/c1.nii"], ["north_c1", "c2", "south_c1"]),
        (["p1/2020/t2.mha", "p1/2021/t2.mha", "p2/2020/t2.mha"], ["p1_2020", "2021", "p2_2020"]),
    ],
)
def test_a_case_is_named_by_what_tells_it_apart(files, names, tmp_path):
    touch(tmp_path, *files)
    assert names_in(tmp_path) == names


def test_files_given_one_by_one_are_told_apart_too_and_count_once(tmp_path):
    paths = touch(tmp_path, "pat1/image.nii.gz", "pat2/image.nii.gz")
    assert names_in(*paths) == names_in(*paths, tmp_path) == ["pat1", "pat2"]


def test_de_identified_studies_keep_their_pseudonyms(data, tmp_path):
    assert names_in(data / "dicom/ProstateX-0000") == ["ProstateX-0000"]
    for study in ("0003/03", "0006/04"):
        for number, file in enumerate((data / f"dicom/ProstateX-{study}").iterdir()):
            shutil.copy(file, tmp_path / f"{study[:4]}-{number}")
    assert names_in(tmp_path) == ["ProstateX-0003", "ProstateX-0006"]


@pytest.mark.parametrize("removed", ["YES", "NO"])
def test_a_folder_that_grows_keeps_one_row_for_each_study(removed, zonehop, small_phantom, tmp_path):
    for count, patient in enumerate(("Doe^Ann", "Roe^Richard"), start=1):
        write(slices_of(small_phantom.t2, 4, patient, **T2, PatientIdentityRemoved=removed), tmp_path / f"in/{count}")
        zonehop("segment", tmp_path / "in", "-o", tmp_path / "out")
        assert len(rows_of(tmp_path / "out/summary.csv")) == count


def test_nothing_vanishes_from_a_batch(zonehop, small_phantom, tmp_path, monkeypatch):
    root, scandir = tmp_path / "in", os.scandir
    save(small_phantom.t2, root / "good/t2.nii.gz")
    save(small_phantom.t2, root / "locked/t2.nii.gz")
    save(small_phantom.adc, root / "no-t2/adc.nii.gz")
    write(slices_of(small_phantom.t2, 1, SOPClassUID="1.2.840.10008.5.1.4.1.1.2", Modality="CT"), root / "ct")
    touch(root, "docs/readme.txt", "packed.tar.gz", "broken.zip")
    for path in touch(root, "hollow/4/IM1", "hollow/7/IM1"):
        path.write_text("")
    with zipfile.ZipFile(root / "outer.zip", "w") as outer:
        outer.write(shutil.make_archive(tmp_path / "inner", "zip", root / "good"), "inner.zip")

    def refusing(path):
        if str(path).endswith("locked"):
            raise PermissionError(errno.EACCES, "Permission denied", str(path))
        return scandir(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", refusing)
        assert zonehop("segment", root, "-o", tmp_path / "out").status == 1
    rows = {row["case"]: row["warnings"] for row in rows_of(tmp_path / "out/summary.csv")}
    causes = {"locked": "Permission denied", "hollow": "empty files (2)", "ct": "CT", "no-t2": "without its T2"}
    causes |= {"broken": "damaged", "packed.tar.gz": "unpack", "good": "", "inner": ""}
    assert rows.keys() == causes.keys()
    assert all(causes[name] in text if causes[name] else not text for name, text in rows.items())

    zonehop("segment", root, "-o", tmp_path / "out")
    rows = rows_of(tmp_path / "out/summary.csv")
    assert [(row["case"], row["status"]) for row in rows if "locked" in row["case"]] == [("locked", "ok")]


def test_linked_folders_are_read_once_and_a_pipe_is_passed_over(tmp_path):
    touch(tmp_path, "a/one.nii", "b/two.nii")
    (tmp_path / "a/to-b").symlink_to(tmp_path / "b")
    (tmp_path / "b/to-a").symlink_to(tmp_path / "a")
    os.mkfifo(tmp_path / "a/pipe")
    os.mkfifo(tmp_path / "a/pipe.nii")
    assert [case.t2 for case in find_cases(tmp_path)] == [tmp_path / "a/one.nii", tmp_path / "b/two.nii"]


def test_identity_reaches_the_dicom_results_and_the_key_alone(zonehop, small_phantom, tmp_path):
    root, output = tmp_path / "in", tmp_path / "out"
    tags = HEADERS | {"PatientName": "O'Brien^Sean", "PatientBirthDate": "19470319"}
    write_study(small_phantom, root / "OBrien_S_19.03.47", **tags, SeriesDescription="t2 OBrien MRN4471902 ACC880123")
    broken = slices_of(small_phantom.t2, 4, "Okafor^Chidi", **T2)
    broken[3].PixelData = broken[3].PixelData[:100]
    write(broken, root / "Chidi Okafor")
    (root / "Okafor_t2_tse.nii.gz").write_text("a failed conversion")
    (tmp_path / "cases.csv").write_text("case,t2,study\ns001,Sean O'Brien/t2.nii,\ns002,,in/Chidi Okafor\ns003,,Sean\n")
    (tmp_path / "sheet.csv").write_text(
        "MRN,Name,PSA (ng/ml),Site,Age,Status\nMRN4471902,Sean O'Brien,7.7 ng/ml,north,77,x\n"
    )
    options = "--clinical", tmp_path / "sheet.csv", "--columns", "Age,status", "--key", tmp_path / "key.csv"
    runs = [zonehop("segment", root, *options, "-o", output), zonehop("inspect", root)]
    assert (runs[0].status, "T2 -> series 4: the only axial T2" in runs[1].out) == (1, True)
    assert zonehop("segment", tmp_path / "cases.csv", "-o", output).status == 2
    files = [path for path in output.rglob("*") if path.suffix in (".json", ".html", ".csv", ".log")]
    texts = [run.out + run.err for run in runs] + [
        f"{p.relative_to(output)} {p.read_text().split('<script>')[0]}" for p in files
    ]
    assert [secret for secret in SECRETS if secret in " ".join(texts).lower()] == []

    [key] = [row for row in rows_of(tmp_path / "key.csv") if row["patient_id"] == "MRN4471902"]
    assert (key["source"], key["accession_number"], key["study_date"]) == (
        str(root / "OBrien_S_19.03.47"),
        "ACC880123",
        "20240131",
    )
    [row] = [row for row in rows_of(output / "summary.csv") if row["case"] == key["case"]]
    assert [row[column] for column in ("psa", "site", "Age", "your_status")] == ["7.7", "north", "77", "x"]
    assert report_of(output / key["case"])["series"]["t2"]["description"] == "t2 … … …"


def test_copied_columns_leave_when_no_longer_asked_for_and_an_odd_psa_is_questioned(zonehop, phantom_table, tmp_path):
    (tmp_path / "cases.csv").write_text(f"case,t2,psa,name\na,{phantom_table.with_name('p0_t2.nii.gz')},7700,Ann\n")
    command = "segment", tmp_path / "cases.csv", "-o", tmp_path / "out"
    assert "which no table has" in zonehop(*command, "--columns", "nmae").err
    zonehop(*command, "--columns", "name")
    [row] = rows_of(tmp_path / "out/summary.csv")
    assert (row["name"], row["status"], "implausible" in row["warnings"]) == ("Ann", "check", True)
    zonehop(*command)
    assert "Ann" not in (tmp_path / "out/summary.csv").read_text()
