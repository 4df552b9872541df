"""What rates, survival and effects share: a target of two columns, and one number for each node."""
