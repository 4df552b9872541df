"""A target that is one of several classes."""
