"""Writes volumes as DICOM, the way scanners and archives do."""

import copy

import numpy as np
from pydicom import Dataset, FileDataset, uid
from pydicom.dataset import FileMetaDataset

from zonehop.studies.volume import LPS_TO_RAS

T2 = {"SeriesDescription": "t2_tse_tra", "EchoTime": 104, "RepetitionTime": 5600, "ScanningSequence": "SE"}
ADC = {"SeriesDescription": "map", "ImageType": ["DERIVED", "PRIMARY", "DIFFUSION", "ADC"], "ScanningSequence": "EP"}
DWI = {"SeriesDescription": "epi", "EchoTime": 63, "RepetitionTime": 2700, "ScanningSequence": "EP"}


def item(**values):
    dataset = Dataset()
    for keyword, value in values.items():
        setattr(dataset, keyword, value)
    return dataset


def slices_of(volume, number, patient="Müller^Jürgen", **tags):
    """A classic series: one dataset for each slice."""
    affine, spacing = LPS_TO_RAS @ volume.affine, volume.grid.spacing_mm
    common = {
        "SpecificCharacterSet": "ISO_IR 100",
        "SOPClassUID": uid.MRImageStorage,
        "Modality": "MR",
        "Manufacturer": "SIEMENS",
        "PatientName": patient,
        "PatientID": f"id{len(patient)}",
        "PatientBirthDate": "19510324",
        "StudyInstanceUID": uid.generate_uid(entropy_srcs=[patient]),
        "FrameOfReferenceUID": uid.generate_uid(entropy_srcs=[patient, "frame"]),
        "SeriesInstanceUID": uid.generate_uid(entropy_srcs=[patient, str(number)]),
        "SeriesNumber": number,
        "ImageType": ["ORIGINAL", "PRIMARY"],
        "ImageOrientationPatient": (affine[:3, :2] / spacing[:2]).T.ravel().round(8).tolist(),
        "PixelSpacing": spacing[1::-1].round(6).tolist(),
        "SliceThickness": round(spacing[2], 4),
    }
    datasets = []
    for z in range(volume.array.shape[2]):
        dataset = FileDataset("", item(**common | tags), preamble=bytes(128), file_meta=FileMetaDataset())
        dataset.ImagePositionPatient = (affine @ (0, 0, z, 1))[:3].round(6).tolist()
        dataset.InstanceNumber, dataset.SOPInstanceUID = z + 1, uid.generate_uid()
        dataset.set_pixel_data(volume.array[..., z].T.round().astype(np.uint16), "MONOCHROME2", 16)
        datasets.append(dataset)
    return datasets


def enhanced(slices):
    """The same slices, in the order given, as one enhanced multi-frame file."""
    dataset, first = copy.deepcopy(slices[0]), slices[0]
    dataset.set_pixel_data(np.stack([one.pixel_array for one in slices]), "MONOCHROME2", 16)
    dataset.SOPClassUID = uid.EnhancedMRImageStorage
    dataset.SharedFunctionalGroupsSequence = [
        item(
            PlaneOrientationSequence=[item(ImageOrientationPatient=first.ImageOrientationPatient)],
            PixelMeasuresSequence=[item(PixelSpacing=first.PixelSpacing, SliceThickness=first.SliceThickness)],
            MREchoSequence=[item(EffectiveEchoTime=float(first.EchoTime))],
            MRTimingAndRelatedParametersSequence=[item(RepetitionTime=first.RepetitionTime)],
        )
    ]
    dataset.PerFrameFunctionalGroupsSequence = [
        item(PlanePositionSequence=[item(ImagePositionPatient=one.ImagePositionPatient)]) for one in slices
    ]
    for keyword in ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "EchoTime", "RepetitionTime"):
        delattr(dataset, keyword)
    return [dataset]


def write(datasets, folder):
    """Without extensions, under names that say nothing of the order."""
    folder.mkdir(parents=True, exist_ok=True)
    for dataset in datasets:
        dataset.save_as(folder / uid.generate_uid()[-12:].replace(".", "0"), enforce_file_format=True)
    return folder


def write_study(phantom, folder, **tags):
    sequences = ((phantom.t2, 4, T2), (phantom.adc, 7, ADC), (phantom.dwi, 8, DWI | {"DiffusionBValue": 1400.0}))
    return write([one for volume, number, own in sequences for one in slices_of(volume, number, **own | tags)], folder)
