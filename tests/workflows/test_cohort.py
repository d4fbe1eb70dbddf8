"""Batches lose nothing."""

import csv
import errno
import shutil
from pathlib import Path

import pytest
from support import report_of, save

from zonehop import bundle, segment
from zonehop.networks.pshop import Cascade
from zonehop.studies.volume import Volume
from zonehop.workflows.pipeline import Pipeline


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
    assert sorted(path.name for path in (scans / "out").iterdir()) == ["a", "b", "index.html", "summary.csv"]


def test_a_full_disk_leaves_no_half_result(zonehop, scans, segmented, tmp_path, monkeypatch):
    write_bytes = Path.write_bytes

    def filling(path, content):
        if path.parent.name == "b" and (path.parent / "gland.nii.gz").exists():
            write_bytes(path, content[:10])
            raise OSError(errno.ENOSPC, "No space left on device", str(path))
        return write_bytes(path, content)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", filling)
        run = zonehop("segment", scans, "-o", tmp_path / "out")
    assert (run.status, "No space left" in run.err, segmented()) == (2, True, ["a", "b"])
    assert sorted(path.name for path in (tmp_path / "out/b").iterdir()) == [".unfinished", "gland.nii.gz"]
    assert (zonehop("segment", scans, "-o", tmp_path / "out").status, segmented()) == (0, ["b"])


def test_inputs_of_one_name_never_overwrite_each_other(zonehop, scans, segmented, phantom, tmp_path):
    paths = [scans / "a.nii.gz", save(phantom.t2, tmp_path / "elsewhere/a.nii.gz")]
    for path in (*paths, *paths):
        zonehop("segment", path, "-o", tmp_path / "out")
    assert segmented() == ["a", "a-2"]
    third = save(Volume(phantom.t2.array + 1, phantom.t2.affine), tmp_path / "third/a.nii.gz")
    assert segment(third).save(tmp_path / "out").name == "a-3"
    segmented()
    zonehop("segment", *paths[::-1], "-o", tmp_path / "out")
    assert segmented() == []
    rows = list(csv.DictReader((tmp_path / "out/summary.csv").read_text().splitlines()))
    assert sorted(row["case"] for row in rows) == ["a", "a-2", "a-3"]
    assert report_of(tmp_path / "out/a")["volumes_ml"] != report_of(tmp_path / "out/a-2")["volumes_ml"]


def test_a_tables_zones_are_used_only_on_request(zonehop, phantom_table, tmp_path):
    for options, preset in (((), "default"), (("--table-zones",), "given")):
        zonehop("segment", phantom_table, "-o", tmp_path, *options)
        assert report_of(tmp_path / "p0")["models"]["anatomy"]["preset"] == preset


def test_peoples_own_files_in_the_output_folder_are_kept(zonehop, scans):
    (scans / "a").mkdir()
    (scans / "a/lesions.nii.gz").write_text("drawn over a weekend")
    assert zonehop("segment", scans / "a.nii.gz", "-o", scans).status == 0
    assert [path.read_text() for path in (scans / "a").iterdir()] == ["drawn over a weekend"]
    assert report_of(scans / "a-2")["case"] == "a-2"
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
