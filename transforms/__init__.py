"""MONAI transforms. A name that ends in `d` is the dictionary version."""

from zonehop.transforms.augmentation import RandAcquisitiond
from zonehop.transforms.ensembles import Disjunction, Disjunctiond, NearGlandd, OnInputGridd, RestrictToZonesd
from zonehop.transforms.intensity import (
    CLAHE,
    CLAHEd,
    FlattenBias,
    FlattenBiasd,
    StandardiseContrast,
    StandardiseContrastd,
)
from zonehop.transforms.loading import LoadAnatomyd, LoadScan, LoadScand
from zonehop.transforms.picai import PicaiInputd, PicaiOutputd
from zonehop.transforms.resampling import Resample, Resampled
from zonehop.transforms.restoring import ZonesOnInputGrid, ZonesOnInputGridd
from zonehop.transforms.sequences import AlignAroundGlandd, MaskByZone, StackOnT2d
from zonehop.transforms.trimming import TrimAird, TrimPaddingd
from zonehop.transforms.zones import GrowZones, GrowZonesd, MergeZones, MergeZonesd, RefineZones, RefineZonesd
