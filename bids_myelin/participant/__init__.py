"""The participant level: from scans or HCP outputs to parcel tables."""
