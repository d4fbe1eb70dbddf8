"""Start-up, and each way of running the pipeline on small and large inputs."""

from __future__ import annotations

import os
import shutil
import sys
from pathlib import Path

import numpy as np
import requests

from benchmarks import inputs
from benchmarks.bench import Bench
from benchmarks.label_server import label_server
from benchmarks.tables import Table
from benchmarks.timing import ZONEHOP, gaps_between, python_of, run_process, timed
from zonehop import bundle
from zonehop.scripts.hosts.export import export
from zonehop.studies.image_files import image_stem

COLD_RUNS, WARM_RUNS = 5, 3
PYTHON_LOOP = "import sys, zonehop\nfor study in sys.argv[2:]: zonehop.segment(study).save(sys.argv[1])"


def start_up(bench: Bench) -> Table:
    scan = inputs.scan_file(bench.data, bench.scratch / "scan.nii.gz")
    commands: dict[str, list[object]] = {
        "`zonehop --help`": [*ZONEHOP, "--help"],
        "`import monai`": [sys.executable, "-c", "import monai"],
        "`zonehop segment`, NIfTI": [*ZONEHOP, "segment", scan, "-o"],
        "`zonehop segment`, a DICOM study": [*ZONEHOP, "segment", bench.data / inputs.STUDY, "-o"],
    }
    # Taking turns spreads the machine's drift over all of them.
    turns = [[run_process(*one, bench.scratch / str(n)) for one in commands.values()] for n in range(COLD_RUNS)]
    yield f"cold (n = {COLD_RUNS})", "median seconds", "GB"
    for name, (seconds, gigabytes) in zip(commands, np.median(turns, axis=0), strict=True):
        yield name, f"{seconds:.2f}", f"{gigabytes:.2f}"


def each_interface(bench: Bench) -> Table:
    scans = {
        "NIfTI, 384 × 384 × 21": inputs.scan_file(bench.data, bench.scratch / "in/small.nii.gz"),
        "NIfTI, 1024 × 1024 × 60": inputs.scan_file(bench.data, bench.scratch / "in/large.nii.gz", inputs.LARGE),
    }
    studies = {
        "DICOM, 212 files": bench.data / inputs.STUDY,
        "DICOM, 2,000 files": inputs.large_study(bench.data, bench.scratch / "study"),
    }
    label = _label(bench.scratch, list(scans.values()))
    [deploy] = export("deploy", bench.scratch / "deploy", None, None, "4")
    yield "input", "Python, warm", "Label, warm", "command line, cold", "`monai.bundle run`, cold", "Deploy, cold"
    config = bundle.ROOT / "configs/inference.yaml"
    bundle_run = sys.executable, "-m", "monai.bundle", "run", "--config_file", config, "--dataset_dir"
    for name, path in (scans | studies).items():
        yield (
            name,
            _python(path, bench.scratch / f"python-{path.name}"),
            label.get(path, "–"),
            _cold(*ZONEHOP, "segment", path, "-o", bench.scratch / "command"),
            _cold(*bundle_run, path, "--output_dir", bench.scratch / "bundle"),
            _deploy(deploy, "-i", path, "-o", bench.scratch / "deployed") if name in studies else "–",
        )


def _cold(*command: object, **options: object) -> str:
    seconds, gigabytes = run_process(*command, **options)
    shutil.rmtree(str(command[-1]))
    return f"{seconds:.1f} s, {gigabytes:.1f} GB"


def _python(path: Path, folder: Path) -> str:
    run_process(sys.executable, "-c", PYTHON_LOOP, folder / "out", *inputs.copies(path, folder, WARM_RUNS + 1))
    return f"{np.median(gaps_between(folder.glob('out/*/report.json'))):.2f} s"


def _label(scratch: Path, scans: list[Path]) -> dict[Path, str]:
    [app] = export("label", scratch / "label", None, None, "4")
    with label_server(python_of("label"), app, scans[0].parent) as (host, port):

        def infer(scan: Path) -> None:
            requests.post(f"http://{host}:{port}/infer/zones?image={image_stem(scan)}").raise_for_status()

        infer(scans[0])
        return {scan: f"{np.median([timed(infer, scan)[0] for _ in range(WARM_RUNS)]):.2f} s" for scan in scans}


def _deploy(*arguments: object) -> str:
    [runtime] = python_of("deploy").parents[1].glob("lib/*/site-packages/nvidia/cu13/lib")
    command = "sh", "-c", 'ulimit -s 32768 && exec "$@"', "sh", python_of("deploy"), *arguments
    return _cold(*command, env=os.environ | {"LD_LIBRARY_PATH": str(runtime)})


TABLES = {"start-up": start_up, "interfaces": each_interface}
