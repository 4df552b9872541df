"""How good a tree is: its scores, their intervals and a verdict."""
