"""The zonal ensembles of Vaitulevičius et al., and anyone's own model, on nnU-Net's own code and networks."""

from zonehop.networks.nnunet.ensemble import Ensemble
from zonehop.networks.nnunet.inferer import EnsembleInferer, MemberInferer, OwnInferer
from zonehop.networks.nnunet.own import OwnNetwork
