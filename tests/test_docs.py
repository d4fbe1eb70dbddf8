"""The manual's examples, as printed, on phantoms."""

import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from dicom_support import write_study

from zonehop import bundle
from zonehop.studies.synthetic.phantom import make_phantom

REPOSITORY = Path(__file__).parents[1]
PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md")), *sorted(REPOSITORY.glob("bundle/docs/*.md"))]
# These take minutes, a cluster or real scans. Their own tests run them scaled down; here they must only parse.
LONG = re.compile(
    r"crossvalidate|train (lesions|zones|starter)|zone-models|--workers|--scheduler|vnet.yaml|DATA"
    r"|--corrections| listen |picai|models get"
)


def examples(page):
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S):
        if language == "python" and "zonehop" in block:
            yield block
        elif language == "sh":
            lines = block.replace("\\\n", "").splitlines()
            yield from (line for line in lines if line.startswith(("zonehop ", "python -m monai.bundle")))


def words_of(command):
    """With the options in brackets, and the first of any choices."""
    return shlex.split(re.sub(r"\|[\w-]+", "", re.sub(r" \[(--.*?)\]", r" \1", command)))


@pytest.fixture
def folder(tmp_path, monkeypatch, phantom_table):
    """Everything that the examples name."""
    phantom = make_phantom(1, (80, 80, 20), (1.5, 1.5, 3.0))
    write_study(phantom, tmp_path / "study")
    for path in phantom_table.parent.iterdir():
        (tmp_path / path.name).symlink_to(path)
    links = {
        "STUDY_FOLDER": "study",
        "SCANS": "study",
        "scan.nii.gz": "p0_t2.nii.gz",
        **dict.fromkeys(("PREDICTED", "OTHER_PREDICTED", "TRUTH", "ZONE_MASKS"), "masks"),
        "bundle": bundle.ROOT,
        "LESION_MODELS": bundle.ROOT / "models/starter",
    }
    for name, target in links.items():
        (tmp_path / name).symlink_to(target)
    (tmp_path / "clinical.csv").write_text("Patient ID,PSA (ng/ml),Age,ISUP\nid13,7.7,66,2\n")
    (tmp_path / "masks").mkdir()
    for path in phantom_table.parent.glob("*_zones.nii.gz"):
        (tmp_path / "masks" / path.name).symlink_to(path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    return tmp_path


@pytest.mark.usefixtures("quick_presets", "folder")
@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(page))], ids=lambda page: page.stem)
def test_the_examples_run(page, zonehop, monkeypatch):
    for example in examples(page):
        if "\n" in example:
            exec(example, {})
        elif example.startswith("zonehop"):
            run = zonehop(*words_of(example)[1:], *["--help"] * bool(LONG.search(example)))
            assert run.status == 0, f"{example}\n{run.err}"
        elif "DIR/" in example:  # an export brings its own copy of the code, so it needs its own process
            subprocess.run([sys.executable, *words_of(example)[1:]], check=True)
        else:
            monkeypatch.setattr(
                sys, "argv", words_of(example)[2:] + ["--run_id", "settings"] * bool(LONG.search(example))
            )
            runpy.run_module("monai.bundle", run_name="__main__")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
