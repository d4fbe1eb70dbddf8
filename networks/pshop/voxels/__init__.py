"""The PSHop paper's own method: Saab features and boosted trees that classify voxels."""
