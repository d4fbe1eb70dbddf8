"""The publisher's files: where they are, what they hold, and where zonehop keeps them."""

from __future__ import annotations

import hashlib
import os
from pathlib import Path

NAME = "picai"
REPOSITORY = "https://github.com/DIAGNijmegen/picai_unet_semi_supervised_gc_algorithm"
ADDRESS = f"{REPOSITORY}/raw/73b37f083a6102f72a9a16d0e750e0a59233a5dc"
TERMS = (
    "PI-CAI's baseline U-Net, by the Diagnostic Image Analysis Group of Radboudumc (Saha et al., Lancet Oncology "
    "2024). Its repository is under Apache-2.0, and its training data under CC BY-NC 4.0: use it for non-commercial "
    "research, and not for diagnosis."
)

WEIGHTS = tuple(f"weights/unet_F{fold}.pt" for fold in range(5))
TEST_STUDY = {
    role: f"test/images/transverse-{folder}-prostate-mri/10032_1000032_{suffix}.mha"
    for role, folder, suffix in (("t2", "t2", "t2w"), ("adc", "adc", "adc"), ("dwi", "hbv", "hbv"))
}
TEST_RESULT = "test/cspca-detection-map/cspca_detection_map.mha"
SHA256 = {
    WEIGHTS[0]: "79d0f021304ffd6190614c494e68ef43df8245c3de04fe2fe3b3d0618bc49a4c",
    WEIGHTS[1]: "7c94bde607f9a4b1bddba6401e704e2bb173b20454e45f1ebd20d2f4480091f5",
    WEIGHTS[2]: "a5ed867d51eaa8aa93da64785cf696577d4e56e5e3985ca9e474258402e1ec1d",
    WEIGHTS[3]: "96caa56f7ffa2cefb88005e8501164903a18168d6988b4ba692010537b41da26",
    WEIGHTS[4]: "18e1dc6e6e6f8002f5273299e274985301c6f7ef830451b539afe4c0cba797f9",
    TEST_STUDY["t2"]: "7f8a841192571618eb938825807d39b415e0f465bab07ba0b370df7a71df0e59",
    TEST_STUDY["adc"]: "271c0a88688131f60fbfdbbfb6fe9145790fdb1d0e5d6aa6bb1a16f0e14aeca7",
    TEST_STUDY["dwi"]: "9cb8d46c08b3cf65daa019036e6af02b7cef423be106b002bd1a3aba215305b3",
    TEST_RESULT: "4679b3b353332b608422749d50e64631db475d3cdedff901a09197cda6f97eb3",
}


def cached_folder() -> Path:
    """Where `zonehop models get picai` puts them: under `ZONEHOP_CACHE`, or else in the user's cache."""
    import pooch

    return Path(os.environ.get("ZONEHOP_CACHE") or pooch.os_cache("zonehop"), NAME).absolute()


def is_published(folder: Path, name: str) -> bool:
    """Whether a file of the folder is there, and is the publisher's to the byte."""
    if not (folder / name).is_file():
        return False
    with (folder / name).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == SHA256[name]
