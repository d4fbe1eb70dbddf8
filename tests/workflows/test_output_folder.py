"""The output folder loses nothing, and holds each case once."""

import csv
import errno
import json
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from support import RELEASED, edit, load, report_of, rows_of, save

from zonehop import bundle, segment
from zonehop.networks.pshop import Cascade
from zonehop.studies.discovery import find_cases
from zonehop.studies.volume import Volume
from zonehop.workflows.cohort import Cohort
from zonehop.workflows.pipeline import Pipeline
from zonehop.workflows.segment import load_pipeline


@pytest.fixture
def segmented(monkeypatch):
    """The names of the cases that went through the pipeline since the last look."""
    names, call = [], Pipeline.__call__
    monkeypatch.setattr(Pipeline, "__call__", lambda self, case: names.append(case.name) or call(self, case))
    return lambda: [names.pop(0) for _ in list(names)]


@pytest.fixture
def scans(phantom_table, tmp_path):
    (tmp_path / "in").mkdir()
    for number, name in enumerate("ab"):
        shutil.copy(phantom_table.with_name(f"p{number}_t2.nii.gz"), tmp_path / f"in/{name}.nii.gz")
    return tmp_path / "in"


def test_a_rerun_redoes_only_what_is_missing_or_changed(zonehop, scans, segmented, phantom, tmp_path):
    def run(*options):
        assert zonehop("segment", scans, "-o", scans / "out", *options).status == 0
        return segmented()

    assert (run(), run()) == (["a", "b"], [])
    (scans / "out/a/zones.nii.gz").unlink()
    assert run() == ["a"]
    save(phantom.t2, scans / "b.nii.gz")
    assert run() == ["b"]
    assert run("--rtstruct") == ["a", "b"]
    other = Cascade.load(bundle.ROOT / "models/model.pt")
    other.trained_on = "other scans"
    other.save(tmp_path / "other.pt")
    assert run("--rtstruct", "--model", tmp_path / "other.pt") == ["a", "b"]
    assert sorted(path.name for path in (scans / "out").glob("[!.]*")) == ["a", "b", "index.html", "summary.csv"]


def test_a_full_disk_leaves_no_half_result(zonehop, scans, segmented, tmp_path, monkeypatch):
    write_bytes = Path.write_bytes

    def filling(path, content):
        if path.parent.name == "b" and len(content) > 5000:
            write_bytes(path, content[:10])
            raise OSError(errno.ENOSPC, "No space left on device", str(path))
        return write_bytes(path, content)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", filling)
        run = zonehop("segment", scans, "-o", tmp_path / "out")
    assert (run.status, "No space left" in run.err, segmented()) == (2, True, ["a", "b"])
    assert sorted(path.name for path in (tmp_path / "out/b").iterdir()) == [".zonehop.json"]
    assert (zonehop("segment", scans, "-o", tmp_path / "out").status, segmented()) == (0, ["b"])


def test_inputs_of_one_name_never_overwrite_each_other(zonehop, scans, segmented, phantom, tmp_path):
    paths = [scans / "a.nii.gz", save(phantom.t2, tmp_path / "elsewhere/a.nii.gz")]
    for path in (*paths, *paths):
        zonehop("segment", path, "-o", tmp_path / "out")
    assert segmented() == ["a", "elsewhere_a"]
    third = save(Volume(phantom.t2.array + 1, phantom.t2.affine), tmp_path / "third/a.nii.gz")
    assert segment(third).save(tmp_path / "out").name == "third_a"
    segmented()
    zonehop("segment", *paths[::-1], "-o", tmp_path / "out")
    assert segmented() == []
    rows = list(csv.DictReader((tmp_path / "out/summary.csv").read_text().splitlines()))
    assert sorted(row["case"] for row in rows) == ["a", "elsewhere_a", "third_a"]
    assert report_of(tmp_path / "out/a")["volumes_ml"] != report_of(tmp_path / "out/elsewhere_a")["volumes_ml"]


def test_a_tables_zones_are_used_only_on_request(zonehop, phantom_table, tmp_path):
    for options, preset in (((), "default"), (("--table-zones",), "given")):
        zonehop("segment", phantom_table, "-o", tmp_path, *options)
        assert report_of(tmp_path / "p0")["models"]["anatomy"]["preset"] == preset


def test_peoples_own_files_in_the_output_folder_are_kept(zonehop, scans):
    (scans / "a").mkdir()
    (scans / "a/lesions.nii.gz").write_text("drawn over a weekend")
    assert zonehop("segment", scans / "a.nii.gz", "-o", scans).status == 0
    assert [path.read_text() for path in (scans / "a").iterdir()] == ["drawn over a weekend"]
    assert report_of(scans / "in_a")["case"] == "in_a"
    (scans / "summary.csv").write_text("my notes")
    assert zonehop("segment", scans / "b.nii.gz", "-o", scans).status == 2
    assert (scans / "summary.csv").read_text() == "my notes"


def test_a_vanished_input_fails_but_keeps_its_earlier_result(zonehop, scans, tmp_path):
    (tmp_path / "cases.csv").write_text("case,t2\na,in/a.nii.gz\n")
    zonehop("segment", tmp_path / "cases.csv", "-o", tmp_path / "out")
    (scans / "a.nii.gz").unlink()
    run = zonehop("segment", tmp_path / "cases.csv", "-o", tmp_path / "out")
    assert (run.status, "does not exist" in run.err) == (2, True)
    assert (tmp_path / "out/a/gland.nii.gz").exists()


def test_a_failed_rerun_leaves_the_good_result_and_says_so(zonehop, scans, tmp_path):
    command = "segment", scans / "a.nii.gz", "-o", tmp_path
    zonehop(*command)
    before = {path: path.read_bytes() for path in (tmp_path / "a").glob("[!.]*")}
    run = zonehop(*command, "--lesion-models", "starter")
    assert (run.status, "has no ADC or DWI" in run.err, "earlier result is kept" in run.err) == (2, True, True)
    assert before == {path: path.read_bytes() for path in (tmp_path / "a").glob("[!.]*")}
    assert "the last run failed" in rows_of(tmp_path / "summary.csv")[0]["warnings"]
    assert (zonehop(*command).status, rows_of(tmp_path / "summary.csv")[0]["warnings"]) == (0, "")


def test_two_runs_at_once_keep_both_results(scans, tmp_path, monkeypatch):
    paths = [tmp_path / name / "t2.nii.gz" for name in ("p1", "p2")]
    for path, name in zip(paths, "ab", strict=True):
        path.parent.mkdir()
        shutil.copy(scans / f"{name}.nii.gz", path)
    both_working, call = threading.Barrier(2, timeout=60), Pipeline.__call__
    monkeypatch.setattr(Pipeline, "__call__", lambda self, case: (both_working.wait(), call(self, case))[1])
    runs = [threading.Thread(target=Cohort(find_cases(path), load_pipeline(), tmp_path / "out").run) for path in paths]
    for method in ("start", "join"):
        for run in runs:
            getattr(run, method)()
    assert len({row["gland_ml"] for row in rows_of(tmp_path / "out/summary.csv")}) == 2


@pytest.mark.parametrize("suffix", [".mhd", ".nhdr"])
def test_headers_that_are_alike_do_not_make_scans_alike(suffix, zonehop, scans, tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        sitk.WriteImage(sitk.ReadImage(scans / f"{name}.nii.gz"), tmp_path / name / f"t2{suffix}")
        zonehop("segment", tmp_path / name / f"t2{suffix}", "-o", tmp_path / "out")
    assert (tmp_path / f"a/t2{suffix}").read_bytes() == (tmp_path / f"b/t2{suffix}").read_bytes()
    volumes = [float(row["gland_ml"]) for row in rows_of(tmp_path / "out/summary.csv")]
    assert sorted(volumes) == sorted(segment(scans / f"{name}.nii.gz").report["volumes_ml"]["gland"] for name in "ab")


@pytest.mark.parametrize("name", ["summary.csv", "index.html", "lesions.csv", "key.csv"])
def test_a_users_file_is_not_ours_for_holding_the_notice(name, zonehop, scans, phantom_table, tmp_path):
    (tmp_path / name).write_text(text := "case,consent\na,research use only\n")
    options = "--lesions", phantom_table.with_name("p0_lesions.nii.gz"), "--key", tmp_path / "key.csv"
    run = zonehop("segment", scans / "a.nii.gz", *options, "-o", tmp_path)
    assert (run.status, "is not zonehop's" in run.err, (tmp_path / name).read_text()) == (2, True, text)


def test_a_column_added_to_the_summary_stays_with_its_cases(zonehop, scans, tmp_path):
    zonehop("segment", scans / "b.nii.gz", "-o", tmp_path)
    header, row = (tmp_path / "summary.csv").read_text().splitlines()
    edited = f"{header},Reader's note\r\n{row},größer\r\n".replace(",", ";").encode("cp1252")  # as Excel saves it
    (tmp_path / "summary.csv").write_bytes(edited)
    for _ in range(2):
        assert zonehop("segment", scans, "-o", tmp_path).status == 0
        notes = {row["case"]: row["Reader's note"] for row in rows_of(tmp_path / "summary.csv")}
        assert notes == {"a": "", "b": "größer"}
    assert [path.read_bytes() for path in tmp_path.glob("summary.kept-*.csv")] == [edited]


@pytest.mark.parametrize(
    "change",
    [
        lambda report: "{ not JSON",
        lambda report: "[1, 2]",
        lambda report: json.dumps(report | {"status": "reviewed"}),
        lambda report: json.dumps(report | {"volumes_ml": "large", "confidence": "high"}),
        lambda report: json.dumps({key: report[key] for key in report.keys() - {"fingerprints", "files"}}),
    ],
)
def test_a_hand_edited_report_crashes_nothing_and_is_kept(change, zonehop, scans, tmp_path):
    zonehop("segment", scans / "a.nii.gz", "-o", tmp_path)
    (tmp_path / "a/report.json").write_text(text := change(report_of(tmp_path / "a")))
    assert zonehop("segment", scans / "b.nii.gz", "-o", tmp_path).status == 0
    assert [row["status"] for row in rows_of(tmp_path / "summary.csv")] == ["ok", "failed"]
    assert zonehop("segment", scans, "-o", tmp_path).status == 0
    assert [(row["case"], row["status"]) for row in rows_of(tmp_path / "summary.csv")] == [("a", "ok"), ("b", "ok")]
    assert (tmp_path / "a/report.kept-1.json").read_text() == text


def test_a_renamed_folder_and_a_moved_input_are_still_the_same_case(zonehop, scans, segmented, tmp_path):
    zonehop("segment", scans, "-o", tmp_path / "out")
    (tmp_path / "out/a").rename(tmp_path / "out/first")
    zonehop("segment", scans / "a.nii.gz", "-o", tmp_path / "out")
    zonehop("segment", scans.rename(tmp_path / "moved") / "b.nii.gz", "-o", tmp_path / "out")
    assert ([row["case"] for row in rows_of(tmp_path / "out/summary.csv")], segmented()) == (["b", "first"], ["a", "b"])


@pytest.mark.parametrize("saver", ["itk", "same header"])
def test_edits_in_a_released_folder_survive_and_nothing_is_doubled(saver, zonehop, tmp_path):
    output = shutil.copytree(RELEASED / "output", tmp_path / "out")
    zones = output / "image-2/zones.nii.gz"  # of pat10
    if saver == "itk":
        edit(zones, lambda labels: labels * (np.arange(20) > 8))
    else:  # it keeps every volume too
        save(Volume(np.roll(load(zones), 2, axis=0), segment(RELEASED / "scans/pat10").zones.affine), zones)
    (output / "image/report.html").write_text("with my notes")
    drawn = zones.read_bytes()
    assert zonehop("segment", RELEASED / "scans", "-o", output).status == 0
    edited = {row["case"]: row["edited"] for row in rows_of(output / "summary.csv")}
    assert (edited, zones.read_bytes()) == ({"image": "", "image-2": "zones", "image-3": ""}, drawn)
    np.testing.assert_array_equal(load(zones.with_name("gland.nii.gz")), load(zones) > 0)
    assert (output / "image/report.kept-1.html").read_text() == "with my notes"


def test_a_fault_of_our_own_leaves_its_traceback_without_the_path(zonehop, scans, tmp_path, monkeypatch):
    monkeypatch.setattr(Pipeline, "__call__", lambda self, case: {}[str(case.t2)])
    assert zonehop("segment", scans, "-o", tmp_path / "out").status == 2
    log = (tmp_path / "out/faults.log").read_text()
    assert (log.count("Traceback"), "KeyError: 'The T2'" in log, str(scans) in log) == (2, True, False)
    assert "faults.log" in report_of(tmp_path / "out/a")["warnings"][0]
