"""Opening files and frames of every format as raw columns."""
