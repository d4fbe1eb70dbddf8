"""Anatomy without gradients: PSHop (Yang, Magoulianitis et al.) locates the gland, and surfaces outline it."""

from zonehop.networks.pshop.cascade import Cascade
from zonehop.networks.pshop.inferer import CascadeInferer
from zonehop.networks.pshop.settings import PRESETS, Settings
from zonehop.networks.pshop.voxels.stage import PSHop
