"""Hiding small counts, so that `min_cell` holds in every output."""
