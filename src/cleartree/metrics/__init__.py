"""Intervals, exact sums and disclosure control. Nothing here knows a task."""
