"""The U-Net ensemble that PI-CAI's organisers publish, trained on biopsy-confirmed cancer."""

from zonehop.networks.picai.network import PicaiEnsemble, PicaiInferer
