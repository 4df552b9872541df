"""One engine for the intervals and paired comparisons of every outcome. Nothing here knows an outcome."""
