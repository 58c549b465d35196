"""Datasets with no torch: listing, identity, splits and the packed store."""
