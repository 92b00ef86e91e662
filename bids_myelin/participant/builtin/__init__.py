"""The built-in engine: from a raw T1w and T2w pair to myelin maps on fs_LR 32k."""
