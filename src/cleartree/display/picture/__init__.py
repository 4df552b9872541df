"""Pictures of a tree. Each is made once as shapes, which then become SVG or Matplotlib's artists."""

from cleartree.display.picture.figure import Look, palette_of, picture_bytes, plot, tree_svg

__all__ = ["Look", "palette_of", "picture_bytes", "plot", "tree_svg"]
