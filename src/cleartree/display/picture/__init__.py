"""Pictures of a tree. Each is made once as shapes, which then become SVG or Matplotlib's artists."""

from cleartree.display.picture.figure import PICTURE_FORMATS, Look, palette_of, picture_bytes, plot, tree_svg

__all__ = ["PICTURE_FORMATS", "Look", "palette_of", "picture_bytes", "plot", "tree_svg"]
