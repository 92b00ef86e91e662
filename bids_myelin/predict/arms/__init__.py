"""One target with its model, from parcels or from vertices, and what that model used."""
