"""Norms: what each region is like in reference people, and how far anyone lies from that.

`basis` turns the confounds into curves. `fitting` estimates the mean, the spread and the sites,
and `shape` the skew and the tails; `model` holds what they find, and scores people with it.
`deviations` holds the reference people out, and `extremes` compares the groups.
"""
