"""The whole job: from a raw table to a pruned tree and an account of it. Start reading at `fit.py`."""
