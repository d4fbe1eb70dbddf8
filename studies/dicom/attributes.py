"""Reading a frame's attributes, wherever its file and its vendor keep them."""

from __future__ import annotations

import re
import struct
from functools import cache
from typing import Any, NamedTuple

from pydicom import Dataset
from pydicom.tag import BaseTag, Tag

from zonehop.studies.dicom.series import Contrast


class Private(NamedTuple):
    """A vendor's attribute. Its creator says where it is; where an anonymiser removed that, the vendor's name does."""

    vendor: str
    creator: str
    tag: int
    packing: str = ""  # how a binary number is stored, for files that no longer say


SIEMENS_B = Private("SIEMENS", "SIEMENS MR HEADER", 0x0019100C)
PHILIPS_B = Private("PHILIPS", "Philips Imaging DD 001", 0x20011003, "<f")
B_VALUES = (
    SIEMENS_B,
    Private("GE", "GEMS_PARM_01", 0x00431039),
    PHILIPS_B,
    Private("UIH", "Image Private Header", 0x00651009, "<d"),
)
DIRECTIONALITIES = (SIEMENS_B._replace(tag=0x0019100D), PHILIPS_B._replace(tag=0x20011004, packing=""))
PHILIPS_TECHNIQUE = PHILIPS_B._replace(tag=0x20011020, packing="")
PHILIPS_SLOPE = Private("PHILIPS", "Philips MR Imaging DD 005", 0x2005140A)
GE_B_OFFSET = 1_000_000_000
ADC_CODE = "113041"
CALCULATED = "CALC_BVALUE"


@cache
def _tag(keyword: str | int) -> BaseTag:
    return Tag(keyword)


def text(dataset: Dataset, keyword: str | int) -> str:
    """A plain-text attribute as stored, or "". Converting values is most of what pydicom spends on a header."""
    value = element.value if (element := dataset.get_item(_tag(keyword))) is not None else None
    if isinstance(value, bytes):
        return value.decode("latin-1").strip(" \0")
    return "" if value is None else str(value)


def numbers(dataset: Dataset, keyword: str | int) -> tuple[float, ...]:
    """The numbers in a decimal or integer string. Some scanners write them with a decimal comma."""
    found = re.findall(r"[-+]?(?:\d+[.,]?\d*|\.\d+)(?:[eE][-+]?\d+)?", text(dataset, keyword).replace(", ", " "))
    return tuple(float(number.replace(",", ".")) for number in found)


def number(dataset: Dataset, keyword: str | int) -> float | None:
    """The first of `numbers`, if any."""
    return next(iter(numbers(dataset, keyword)), None)


def functional_group(header: Dataset, index: int, name: str) -> Dataset:
    """Where a frame's attributes are: in its own group, the shared one, or (classic files) the header."""
    for groups, item in (("PerFrameFunctionalGroupsSequence", index), ("SharedFunctionalGroupsSequence", 0)):
        if _tag(groups) in header and (items := header[groups].value) and (found := items[item].get(name)):
            return found[0]
    return header


def _find(header: Dataset, attribute: Private) -> int | None:
    group, offset = attribute.tag & 0xFFFF0000, attribute.tag & 0xFF
    for block in range(0x10, 0x20):
        if not (creator := text(header, group | block)):
            break
        if creator.upper() == attribute.creator.upper():
            return tag if (tag := group | block << 8 | offset) in header else None
    is_vendors = attribute.tag in header and text(header, "Manufacturer").upper().startswith(attribute.vendor)
    return attribute.tag if is_vendors else None


def _private_text(header: Dataset, attribute: Private) -> str:
    return text(header, tag).upper() if (tag := _find(header, attribute)) else ""


def _private_number(header: Dataset, attribute: Private) -> float | None:
    if not (tag := _find(header, attribute)):
        return None
    value: Any = header.get_item(tag).value
    if attribute.packing and isinstance(value, bytes) and len(value) == struct.calcsize(attribute.packing):
        return float(struct.unpack(attribute.packing, value)[0])
    return number(header, tag)


def contrast_of(header: Dataset, index: int) -> Contrast:
    """A frame's contrast. Signs that vendors keep elsewhere become words of its image type."""
    kind, echo, timing, diffusion = (
        functional_group(header, index, f"MR{name}Sequence")
        for name in ("ImageFrameType", "Echo", "TimingAndRelatedParameters", "Diffusion")
    )
    sequence = text(header, "SequenceName")
    words = [text(kind, "FrameType") or text(header, "ImageType"), text(kind, "AcquisitionContrast")]
    words += ["DIFFUSION"] * _private_text(header, PHILIPS_TECHNIQUE).startswith("DWI")
    words += [CALCULATED] * bool(re.search(r"_b\d+_\d+", sequence))  # Siemens names a fit by its range of b
    for quantity in _mapping(header, index).get("QuantityDefinitionSequence") or ():
        words += ["ADC" for code in quantity.get("ConceptCodeSequence", ()) if code.get("CodeValue") == ADC_CODE]
    techniques = "ScanningSequence", "ScanOptions", "MRAcquisitionType", "EchoPulseSequence"
    return Contrast(
        image_type=words_in(*words),
        technique=words_in(*(text(header, keyword) for keyword in techniques)),
        echo_ms=echo.get("EffectiveEchoTime") or number(echo, "EchoTime"),
        repetition_ms=number(timing, "RepetitionTime"),
        b_value=_b_value(header, diffusion, sequence),
    )


def words_in(*texts: str) -> frozenset[str]:
    """The words of some coded attributes, in upper case."""
    return frozenset(re.findall(r"\w+", " ".join(texts).upper()))


def _b_value(header: Dataset, diffusion: Dataset, sequence: str) -> float | None:
    if (standard := diffusion.get("DiffusionBValue")) is not None:
        return round(standard)
    for attribute in B_VALUES:
        if (value := _private_number(header, attribute)) is not None:
            return round(value % GE_B_OFFSET)
    named = re.search(r"_b(\d+)(?![\d_])", sequence)  # as in *ep_b800t
    return float(named[1]) if named else None


def is_trace(header: Dataset, index: int) -> bool:
    """Whether a diffusion frame's headers say that it combines all directions."""
    diffusion = functional_group(header, index, "MRDiffusionSequence")
    said = {text(diffusion, "DiffusionDirectionality"), *(_private_text(header, one) for one in DIRECTIONALITIES)}
    return bool(said & {"ISOTROPIC", "I"}) or not any(diffusion.get("DiffusionGradientOrientation") or [1])


def _mapping(header: Dataset, index: int) -> Dataset:
    found = functional_group(header, index, "RealWorldValueMappingSequence")
    return (found.get("RealWorldValueMappingSequence") or [found])[0]


def rescale_of(header: Dataset, index: int) -> tuple[float, float]:
    """The slope and intercept to a frame's real values. Philips may keep an ADC's in either of two other places."""
    if slope := (mapping := _mapping(header, index)).get("RealWorldValueSlope"):
        return float(slope), float(mapping.get("RealWorldValueIntercept") or 0)
    rescale = functional_group(header, index, "PixelValueTransformationSequence")
    slope = number(rescale, "RescaleSlope") or 1.0
    return (_private_number(header, PHILIPS_SLOPE) or 1.0) if slope == 1 else slope, number(
        rescale, "RescaleIntercept"
    ) or 0.0
