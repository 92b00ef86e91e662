"""BIDS in and out: visits, scans, field maps, tables and derivatives."""
