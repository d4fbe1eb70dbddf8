"""The exported app, behind the real server, over HTTP."""

import email
import json
import time

import numpy as np
import pydicom
import pytest
import requests
from scipy import ndimage
from servers import orthanc
from support import load, save

from benchmarks.label_server import label_server
from zonehop import segment
from zonehop.metrics.overlap import dice
from zonehop.scripts.hosts.export import export
from zonehop.studies.discovery import find_cases
from zonehop.studies.image_files import read_image_file
from zonehop.studies.study import read_study
from zonehop.studies.volume import Volume


@pytest.fixture(scope="module")
def studies(data, tmp_path_factory):
    """Real oblique scans: a whole study as 4D, two T2s, and one of those drowned in noise."""
    folder = tmp_path_factory.mktemp("studies")
    whole, first, second = (read_study(find_cases(data / f"dicom/ProstateX-000{n}")[0]) for n in (0, 3, 6))
    noise = np.random.default_rng(0).normal(0, 400, second.t2.array.shape).astype(np.float32)
    scans = {"whole": whole.aligned(), "first": first.t2, "second": second.t2}
    for name, scan in (scans | {"noisy": Volume(np.abs(second.t2.array + noise), second.t2.affine)}).items():
        save(scan, folder / f"{name}.nii.gz")
    return folder


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    return export("label", tmp_path_factory.mktemp("label") / "app", None, "starter", "4")[0]


@pytest.fixture(scope="module")
def server(label_python, app, studies):
    def call(method, path, status=200, **options):
        response = requests.request(method, f"http://127.0.0.1:{port}{path}", timeout=300, **options)
        assert response.status_code == status, response.text
        return response

    with label_server(label_python, app, studies) as (host, port):
        assert host == "127.0.0.1"
        yield call


def infer(server, model, image, path):
    """The mask and the report, from Label's multipart answer."""
    params = json.dumps({"result_extension": path.suffix})
    response = server("POST", f"/infer/{model}?image={image}", data={"params": params})
    message = email.message_from_bytes(
        f"Content-Type: {response.headers['content-type']}\n\n".encode() + response.content
    )
    report, mask = (part.get_payload(decode=True) for part in message.get_payload())
    path.write_bytes(mask)
    return read_image_file(path), json.loads(report)["report"]


def test_it_offers_zones_and_lesions_with_label_names_and_to_no_web_page(server):
    response = server("GET", "/info/", headers={"Origin": "http://127.0.0.1:1"})
    assert {name: model["labels"] for name, model in response.json()["models"].items()} == {
        "zones": {"PZ": 1, "TZ": 2},
        "lesions": {"lesion": 1},
    }
    assert "access-control-allow-origin" not in response.headers


@pytest.mark.parametrize("name", ["mask.nii.gz", "mask.nrrd"])
def test_zones_are_the_command_lines(name, server, data, tmp_path):
    mask, _ = infer(server, "zones", "first", tmp_path / name)
    expected = segment(data / "dicom/ProstateX-0003/03").zones
    assert mask.grid.matches(expected.grid)
    np.testing.assert_array_equal(mask.array, expected.array)


def test_lesions_are_the_command_lines(server, studies, tmp_path):
    mask, report = infer(server, "lesions", "whole", tmp_path / "mask.nii.gz")
    assert mask.array.any()
    np.testing.assert_array_equal(
        mask.array, segment(studies / "whole.nii.gz", lesion_models="starter").lesions.array > 0
    )
    assert "not validated" in report["notice"]
    assert "has no ADC or DWI" in server("POST", "/infer/lesions?image=first", status=400).text


def test_the_least_confident_scan_comes_first(server):
    first, second = (server("POST", "/activelearning/least_confident", json={}).json() for _ in range(2))
    assert first["id"] == "noisy" != second["id"]
    assert first["confidence"] < second["confidence"]


def test_corrections_retrain_the_model_that_infers_next(server, app, studies, tmp_path):
    for name in ("first", "second"):
        # A reader who draws PZ more generously than the model, and whose viewer lists TZ first, and an empty lesion.
        zones, _ = infer(server, "zones", name, tmp_path / f"{name}.nii.gz")
        pz = ndimage.binary_dilation(zones.array == 1, np.ones((11, 11, 1))) & (zones.array > 0)
        corrected = save(
            Volume(np.select([pz, zones.array > 0], [2, 1]).astype(np.uint8), zones.affine), tmp_path / "label.nii.gz"
        )
        params = json.dumps(
            {"label_info": [{"name": name, "idx": n} for n, name in enumerate(("TZ", "PZ", "lesion"), 1)]}
        )
        server(
            "PUT",
            f"/datastore/label?image={name}",
            data={"params": params},
            files={"label": ("label.nii.gz", corrected.read_bytes())},
        )
    server("POST", "/train/zones", json={})
    for _ in range(600):
        if (task := server("GET", "/train/").json())["status"] not in ("SUBMITTED", "RUNNING"):
            break
        time.sleep(0.5)
    assert task["status"] == "DONE", "\n".join(task["details"])
    stats = server("GET", "/info/").json()["train_stats"]["zones"]
    assert (stats["accepted"], stats["roles"]) == (True, {"first": "train", "second": "validate"})
    zones, report = infer(server, "zones", "second", tmp_path / "after.nii.gz")
    assert "refined on 1 T2" in report["models"]["anatomy"]["trained_on"]
    assert (zones.array == 1).sum() > (load(tmp_path / "second.nii.gz") == 1).sum()
    np.testing.assert_array_equal(
        zones.array, segment(studies / "second.nii.gz", model=app / "model/model.pt").zones.array
    )


def test_it_segments_a_series_from_a_dicomweb_store(label_python, data, program, tmp_path, monkeypatch):
    [app] = export("label", tmp_path / "app", None, None, "4")  # the shared app may have refined its model
    series = data / "dicom/ProstateX-0003/03"
    monkeypatch.setenv("HOME", str(tmp_path))  # Label keeps what it fetches there
    with orthanc(program("Orthanc"), tmp_path) as pacs:
        for file in series.iterdir():
            requests.post(f"{pacs}/instances", data=file.read_bytes()).raise_for_status()
        with label_server(label_python, app, f"{pacs}/dicom-web") as (_, port):
            # As OHIF asks: by the series' UID, for unpacked 16-bit NRRD.
            params = json.dumps({"result_extension": ".nrrd", "result_dtype": "uint16", "result_compress": False})
            image = pydicom.dcmread(file).SeriesInstanceUID
            response = requests.post(
                f"http://127.0.0.1:{port}/infer/zones?output=image&image={image}", data={"params": params}
            )
    assert (response.status_code, b"encoding: raw" in response.content) == (200, True), response.text[:500]
    (tmp_path / "zones.nrrd").write_bytes(response.content)
    mask, expected = read_image_file(tmp_path / "zones.nrrd"), segment(series).zones
    assert mask.array.dtype == np.uint16
    assert dice(mask.resampled(expected.grid, nearest=True).array == 1, expected.array == 1) > 0.99
