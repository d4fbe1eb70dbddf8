"""The listener behind a real PACS."""

import subprocess

import requests
from servers import orthanc
from support import report_of, wait_until

from benchmarks.label_server import free_port
from benchmarks.listener import listener


def test_orthanc_sends_a_compressed_study_and_gets_its_results(data, program, tmp_path):
    pacs_port = free_port()
    options = "--quiet-seconds", 1, "--send-to", f"ORTHANC@127.0.0.1:{pacs_port}", "--allow", "ORTHANC@127.0.0.1"
    with (
        listener(tmp_path / "out", *options, "--lesion-models", "starter") as (_, port),
        orthanc(program("Orthanc"), tmp_path, pacs_port, {"zonehop": ["ZONEHOP", "127.0.0.1", port]}) as pacs,
    ):
        for file in data.glob("dicom/ProstateX-0000/0[478]/*"):
            compressed = tmp_path / "compressed.dcm"
            subprocess.run([program("dcmcjpeg"), file, compressed], check=True)
            requests.post(f"{pacs}/instances", data=compressed.read_bytes()).raise_for_status()
        [study] = requests.get(f"{pacs}/studies").json()
        requests.post(f"{pacs}/modalities/zonehop/store", data=study).raise_for_status()
        wait_until(lambda: "was sent" in (tmp_path / "out.log").read_text())
        kinds = [
            series["MainDicomTags"]["Modality"] for series in requests.get(f"{pacs}/studies/{study}/series").json()
        ]
        assert (kinds.count("SEG"), kinds.count("SR"), len(kinds)) == (1, 1, 6)  # with the key images
        # The whole study again, now with our results in it, changes nothing.
        before = requests.get(f"{pacs}/instances").json()
        requests.post(f"{pacs}/modalities/zonehop/store", data=study).raise_for_status()
        wait_until(lambda: (tmp_path / "out.log").read_text().count("lesions: ") == 2)
        assert sorted(requests.get(f"{pacs}/instances").json()) == sorted(before)
    assert report_of(tmp_path / "out/ProstateX-0000")["lesions"]
