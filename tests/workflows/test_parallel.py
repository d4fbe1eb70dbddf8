"""Other processes and machines give the same results, each once."""

import os
import subprocess
import sys
import threading
import time
import zipfile
from dataclasses import replace

import numpy as np
import psutil
import pytest
from support import load

from benchmarks.label_server import free_port
from benchmarks.timing import ZONEHOP
from zonehop import segment
from zonehop.networks.nnunet.presets import PRESETS

CASES = 8


@pytest.fixture(scope="module")
def table(phantom_case, tmp_path_factory):
    path = tmp_path_factory.mktemp("many") / "cases.csv"
    rows = (
        f"c{n},{phantom_case.t2},{phantom_case.adc},{phantom_case.dwi},{phantom_case.lesions}\n" for n in range(CASES)
    )
    path.write_text("case,t2,adc,dwi,lesions\n" + "".join(rows))
    return path


@pytest.fixture
def cluster(tmp_path):
    """A real scheduler and two worker processes, on loopback."""
    port, dask = free_port(), [sys.executable, "-m", "dask"]
    address, local = (
        f"tcp://127.0.0.1:{port}",
        ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
    )
    commands = [
        ["scheduler", "--port", str(port), *local],
        *[["worker", address, "--no-nanny", "--nthreads", "1", *local]] * 2,
    ]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    processes = [
        subprocess.Popen([*dask, *command], cwd=tmp_path, env=environment, stderr=subprocess.DEVNULL)
        for command in commands
    ]
    yield address, processes[1:]
    for process in processes:
        process.kill()
        process.wait()


def assert_same_voxels(output, phantom_case):
    expected = segment(phantom_case.t2.parent, lesion_models="starter")
    for n in range(CASES):
        np.testing.assert_array_equal(load(output / f"c{n}/zones.nii.gz"), expected.zones.array)
        np.testing.assert_array_equal(load(output / f"c{n}/lesions.nii.gz"), expected.lesions.array)


def test_local_workers(zonehop, table, phantom_case, tmp_path):
    assert zonehop("segment", table, "--lesion-models", "starter", "--workers", 2, "-o", tmp_path).status == 0
    assert_same_voxels(tmp_path, phantom_case)


def test_a_cluster_survives_a_killed_worker_and_trains_members(
    zonehop, cluster, table, phantom_case, tmp_path, monkeypatch
):
    address, workers = cluster
    output, finished = tmp_path / "out", {}

    def kill_one_midway():
        deadline = time.monotonic() + 200
        while len(reports := list(output.glob("*/report.json"))) < 3 and time.monotonic() < deadline:
            time.sleep(0.05)
        workers[0].kill()
        finished.update({path: path.stat().st_mtime_ns for path in reports})

    (killer := threading.Thread(target=kill_one_midway)).start()
    run = zonehop("segment", table, "--lesion-models", "starter", "--scheduler", address, "-o", output)
    killer.join()
    assert (run.status, 3 <= len(finished) < CASES) == (0, True)
    assert sorted(line.split()[0] for line in run.out.splitlines()[:CASES]) == [f"c{n}" for n in range(CASES)]
    assert finished == {path: path.stat().st_mtime_ns for path in finished}
    assert_same_voxels(output, phantom_case)

    monkeypatch.setitem(PRESETS, "small", replace(PRESETS["small"], spacing_mm=2.5, epochs=1, iterations=2))
    (tmp_path / "one.csv").write_text("\n".join(table.read_text().splitlines()[:2]))
    command = (
        "train",
        "lesions",
        tmp_path / "one.csv",
        "--preset",
        "small",
        "--scheduler",
        address,
        "-o",
        tmp_path / "m",
    )
    assert zonehop(*command).status == 0
    assert len(list(tmp_path.glob("m/*/*/fold_all/checkpoint_final.pth"))) == 2


def test_sigterm_ends_the_workers_and_removes_the_unpacked_scans(phantom_case, tmp_path):
    with zipfile.ZipFile(tmp_path / "scans.zip", "w") as archive:
        for n in range(30):
            archive.write(phantom_case.t2, f"p{n}.nii.gz")
    (scratch := tmp_path / "scratch").mkdir()
    command = [*ZONEHOP, "segment", tmp_path / "scans.zip", "--workers", "2", "-o", tmp_path / "out"]
    process = psutil.Popen(command, env=os.environ | {"TMPDIR": str(scratch)})
    while not list(tmp_path.glob("out/*/report.json")):
        assert process.poll() is None
        time.sleep(0.05)
    workers = process.children(recursive=True)
    assert list(scratch.glob("zonehop-*/*/*.nii.gz"))
    process.terminate()
    assert process.wait(30) == 143
    _, left = psutil.wait_procs(workers, timeout=10)
    assert ([one for one in left if one.status() != psutil.STATUS_ZOMBIE], list(scratch.glob("zonehop-*"))) == ([], [])
