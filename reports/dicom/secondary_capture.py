"""key-NN.dcm: the key images as one series of plain pictures, for the many viewers that cannot show a SEG."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Iterator

import numpy as np
from pydicom import Dataset, uid

from zonehop.reports.dicom.context import Context, item


def secondary_captures(context: Context, pictures: Iterable[tuple[str, np.ndarray]]) -> Iterator[Dataset]:
    """A Secondary Capture image for each title and its (rows, columns, RGB) pixels."""
    for number, (title, pixels) in enumerate(pictures, 1):
        shows = number, title, zlib.crc32(pixels.tobytes())
        dataset = context.new_object(uid.SecondaryCaptureImageStorage, "OT", 4, "key images", shows=shows)
        dataset.set_pixel_data(pixels, "RGB", 8, generate_instance_uid=False)
        dataset.update(
            item(
                InstanceNumber=number,
                BodyPartExamined="PROSTATE",
                ConversionType="WSD",  # made by a workstation
                ImageType=["DERIVED", "SECONDARY"],
                PatientOrientation=["L", "P"],
                BurnedInAnnotation="NO",  # this asks only for text that identifies the patient
                ImageComments=f"{title}. {context.comment}",
            )
        )
        yield dataset
