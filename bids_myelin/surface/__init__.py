"""Atlases, CIFTI and GIFTI files, vertex areas and parcellation on the fs_LR 32k mesh."""
