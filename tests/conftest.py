import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import quick_settings

from zonehop.networks.pshop import PRESETS
from zonehop.scripts import cli
from zonehop.studies.synthetic.phantom import make_phantom


@pytest.fixture(scope="session")
def data():
    if not (folder := os.environ.get("ZONEHOP_TEST_DATA")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("real scans are needed: set ZONEHOP_TEST_DATA")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def phantom():
    return make_phantom()


@pytest.fixture(scope="session")
def phantom_case(phantom, tmp_path_factory):
    return phantom.save(tmp_path_factory.mktemp("phantom"), "phantom")


@pytest.fixture(scope="session")
def phantom_table(tmp_path_factory):
    """Four small phantoms from two sites. The last has a gland mask only."""
    folder = tmp_path_factory.mktemp("cohort")
    lines = ["case,site,t2,gland,zones"]
    for n in range(4):
        make_phantom(n + 1, (80, 80, 20), (1.5, 1.5, 3.0)).save(folder, f"p{n}")
        masks = f",p{n}_zones.nii.gz" if n < 3 else f"p{n}_zones.nii.gz,"
        lines.append(f"p{n},{'AB'[n % 2]},p{n}_t2.nii.gz,{masks}")
    (folder / "cases.csv").write_text("\n".join(lines))
    return folder / "cases.csv"


@pytest.fixture(scope="session")
def small_phantom():
    return make_phantom(1, (80, 80, 20), (1.5, 1.5, 3.0))


@pytest.fixture
def quick_presets(monkeypatch):
    for preset in list(PRESETS):
        monkeypatch.setitem(PRESETS, preset, quick_settings(preset))


@pytest.fixture
def zonehop(monkeypatch, capfd):
    """Run the command line in this process, which spares MONAI's start-up."""

    def run(*arguments):
        capfd.readouterr()
        monkeypatch.setattr(sys, "argv", ["zonehop", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            cli.main()
        out, err = capfd.readouterr()
        return SimpleNamespace(status=exit_info.value.code or 0, out=out, err=err)

    return run


@pytest.fixture(scope="session")
def program():
    """The path of an outside program. CI must have them all; elsewhere a missing one skips the test."""

    def find(name):
        path = shutil.which(
            name, path=os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"], "/usr/sbin"])
        )
        return path or (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")

    return find


@pytest.fixture(scope="session")
def tool(program):
    def run(name, *arguments, check=True):
        done = subprocess.run(
            [program(name), *arguments], capture_output=True, text=True, errors="replace", check=check
        )
        return done.stdout + done.stderr

    return run
