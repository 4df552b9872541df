"""A result gives blocks once, and two renderers lay them out: one for a terminal and one for a page."""
