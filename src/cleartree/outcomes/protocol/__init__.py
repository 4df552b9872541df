"""What a kind of outcome must supply, with one module for each facet."""
