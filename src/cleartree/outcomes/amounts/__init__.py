"""A target that is an amount."""
