"""Several targets in one tree, all classes or all amounts. Each facet asks those of the single targets."""
