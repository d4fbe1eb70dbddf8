"""The listener, as a process of its own on 127.0.0.1."""

import os
import subprocess
import time
from pathlib import Path

import pydicom
import pytest
from dicom_support import ADC, T2, slices_of, write
from support import report_of, rows_of, wait_until

from benchmarks.label_server import free_port
from benchmarks.listener import destination, listener, store
from zonehop.scripts.listener.peers import Peer
from zonehop.scripts.listener.receiver import OUT_OF_RESOURCES, Receiver
from zonehop.scripts.listener.spool import Spool

PSEUDONYM = {"PatientIdentityRemoved": "YES", "DeidentificationMethod": "phantom"}


def test_a_day_behind_a_pacs(small_phantom, program, tmp_path):
    dcmtk = Path(program("dsrdump")).parent  # pynetdicom installs programs of the same names
    output, pacs = tmp_path / "out", free_port()
    options = "--quiet-seconds", 1, "--send-to", f"PACS@127.0.0.1:{pacs}"
    first, second = (slices_of(small_phantom.t2, 4, name, **T2, **PSEUDONYM) for name in ("A^B", "C^DE"))
    with listener(output, "--quiet-seconds", 60) as (process, port):
        subprocess.run([dcmtk / "echoscu", "127.0.0.1", str(port)], check=True)
        assert store(first[:12], port) == [0] * 12
        process.kill()
    with listener(output, *options) as (process, port):
        # The rest comes beside another study, which is compressed.
        for image in second:
            image.compress(pydicom.uid.RLELossless)
        folders = write(first[12:], tmp_path / "first"), write(second, tmp_path / "second")
        command = dcmtk / "storescu", "--propose-rle", "--required", "+sd", "127.0.0.1", str(port)
        senders = [subprocess.Popen([*command, folder], env=os.environ | {"TCP_NODELAY": "1"}) for folder in folders]
        assert [sender.wait() for sender in senders] == [0, 0]
        wait_until(lambda: output.with_suffix(".log").read_text().count("will be tried again") == 2)
        assert report_of(output / "id3")["volumes_ml"] == report_of(output / "id4")["volumes_ml"]

        with destination(pacs) as (_, received):
            wait_until(lambda: output.with_suffix(".log").read_text().count("was sent") == 2)
            results = [one for _, one in received]
            assert [sum(one.Modality == kind for one in results) for kind in ("SEG", "SR")] == [2, 2]
            images = sorted(tmp_path.glob("out-spool/*/*.dcm"))
            assert store(list(map(pydicom.dcmread, output.glob("id3/*.dcm"))), port)[0] == 0
            assert sorted(tmp_path.glob("out-spool/*/*.dcm")) == images

            store(slices_of(small_phantom.adc, 7, "A^B", **ADC, **PSEUDONYM), port)
            wait_until(lambda: output.with_suffix(".log").read_text().count("was sent") == 3)
        assert report_of(output / "id3")["series"]["adc"]["number"] == 7
        assert sorted(row["case"] for row in rows_of(output / "summary.csv")) == ["id3", "id4"]
        assert sum(one.Modality == "SEG" for _, one in received) == 2
        assert {one.SeriesInstanceUID for _, one in received} == {one.SeriesInstanceUID for one in results}
        process.terminate()
        assert process.wait(20) == 143


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--bind", "192.0.2.1"), "name the allowed callers"),
        (("--send-to", "PACS"), "AET@HOST:PORT"),
        (("--spool", "out/images"), "apart from the results"),
    ],
)
def test_unsafe_settings_are_refused_before_any_socket_opens(options, cause, zonehop, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Receiver, "start", lambda *_: pytest.fail("it listened"))
    run = zonehop("listen", "-o", "out", *options)
    assert (run.status, cause in run.err) == (2, True)


@pytest.mark.filterwarnings("ignore:Invalid value for VR UI")
def test_callers_limits_and_retention(small_phantom, tmp_path):
    first, second = (slices_of(small_phantom.t2, 4, name, **T2) for name in ("A^B", "C^DE"))
    for image in first:
        image.StudyInstanceUID = "../../escaped"
    spool = Spool(tmp_path / "a/spool", most_bytes=20_000, most_study_bytes=45_000)  # an image has 13 kB
    node, port = Receiver(spool, [Peer.caller("SCANNER@127.0.0.1"), Peer.caller("FAR@127.0.0.2")]).start(
        "Z", "127.0.0.1", 0
    )
    try:
        assert store(first[:1], port, "STRANGER") == store(first[:1], port, "FAR") == []
        assert store([*first[:4], second[0], first[0]], port) == [0, 0, 0, OUT_OF_RESOURCES, OUT_OF_RESOURCES, 0]
        assert [path.parents[1] for path in tmp_path.rglob("*.dcm")] == [spool.path] * 3
        spool.expire(0)
        [(folder, latest)] = spool.quiet_studies(0).items()
        spool.finish(folder, latest, [])
        spool.expire(3600)
        assert folder.exists()
        time.sleep(0.01)
        spool.expire(0)
        assert (folder.exists(), store(second[:1], port)) == (False, [0])
    finally:
        node.shutdown()
