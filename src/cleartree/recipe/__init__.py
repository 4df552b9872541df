"""Building a tree by hand: its steps, the tree after each, and their replay."""
