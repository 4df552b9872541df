"""The page on which a tree is built by hand, in a browser or a notebook."""
