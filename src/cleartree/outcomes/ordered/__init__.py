"""Classes that have an order, so that a near miss counts for less than a far one."""
