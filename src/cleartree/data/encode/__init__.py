"""From raw cells to the rows that a tree is grown on, asked about or scored on."""
