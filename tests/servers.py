"""Debian's Orthanc, as a PACS for the tests."""

import contextlib
import json
import socket
import subprocess
import time
from pathlib import Path

import psutil
import requests

from benchmarks.label_server import free_port


@contextlib.contextmanager
def orthanc(program, folder, dicom_port=None, peers=None):
    """Yields its HTTP address, and ends it afterwards."""
    addresses = [one.address for own in psutil.net_if_addrs().values() for one in own if one.family == socket.AF_INET]
    assert addresses == ["127.0.0.1"], "Orthanc cannot be bound to one address; run this through `make test-hosts`"
    port = free_port()
    settings = {
        "StorageDirectory": str(folder / "orthanc"),
        "IndexDirectory": str(folder / "orthanc"),
        "Plugins": [str(path) for path in Path("/usr/share/orthanc/plugins").glob("*DicomWeb*.so")],
        "HttpPort": port,
        "RemoteAccessAllowed": False,
        "DicomServerEnabled": bool(dicom_port),
        "DicomPort": dicom_port or 0,
        "DicomModalities": peers or {},
        "DicomWeb": {"Enable": True, "Host": f"127.0.0.1:{port}"},
    }
    (folder / "orthanc.json").write_text(json.dumps(settings))
    with subprocess.Popen([program, folder / "orthanc.json"], stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with contextlib.suppress(requests.ConnectionError):
                    requests.get(f"http://127.0.0.1:{port}/system").raise_for_status()
                    break
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()
