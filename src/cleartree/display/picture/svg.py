"""A drawing as SVG."""

from html import escape

from cleartree._support.colours import INK, PAPER
from cleartree.display.picture.shapes import (
    FONTS,
    MILLIMETRES_PER_POINT,
    TEXT_SIZE,
    Box,
    Drawing,
    Group,
    Line,
    Ribbon,
    Shape,
)


def svg_text(drawing: Drawing) -> str:
    width, height = _short(drawing.width), _short(drawing.height)
    size = f'width="{width}" height="{height}"'
    if points := drawing.points_per_pixel:
        across, down = (
            round(side * points * MILLIMETRES_PER_POINT, 2) for side in (drawing.width, drawing.height)
        )
        size = f'width="{across:g}mm" height="{down:g}mm"'
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" class="cleartree" viewBox="0 0 {width} {height}" '
        f'{size} role="img" aria-label="{escape(drawing.title)}" '
        f'font-family="{", ".join(FONTS)}, sans-serif" font-size="{TEXT_SIZE}" text-anchor="middle" '
        f'fill="{INK}"><rect class="paper" width="{width}" height="{height}" fill="{PAPER}"/>'
    )
    return "\n".join([opening, *map(_svg_group, drawing.groups), "</svg>\n"])


def _short(number: float) -> str:
    return f"{number:z.1f}".removesuffix(".0")


def _element(tag: str, attributes: dict[str, str | float | None], content: str = "") -> str:
    """Attributes that are empty or zero are left to their defaults."""
    given = {name: v if isinstance(v, str) else _short(v) for name, v in attributes.items() if v}
    opening = tag + "".join(f' {name}="{value}"' for name, value in given.items())
    return f"<{opening}>{content}</{tag}>" if content else f"<{opening}/>"


def _svg_group(group: Group) -> str:
    attributes: dict[str, str | float | None] = {"class": group.role}
    attributes |= {f"data-{name}": _short(value) for name, value in group.data.items()}
    if any(group.origin):
        attributes["transform"] = "translate({} {})".format(*map(_short, group.origin))
    tooltip = f"<title>{escape(group.tooltip, quote=False)}</title>" if group.tooltip else ""
    return _element("g", attributes, "".join(map(_svg_shape, group.shapes)) + tooltip)


def _svg_shape(shape: Shape) -> str:
    if isinstance(shape, Ribbon):
        outline = "M{} L{} C{} {} {} L{} C{} {} {} L{}".format(
            *(f"{_short(x)},{_short(y)}" for x, y in shape.points)
        )
        stroke = {"stroke": shape.colour, "stroke-width": f"{shape.width:.2f}"}
        return _element("path", {"d": outline, "fill": "none", **stroke})
    if isinstance(shape, Line):
        points = " ".join(f"{_short(x)},{_short(y)}" for x, y in shape.points)
        stroke = {"stroke": shape.colour, "stroke-width": _short(shape.width)}
        return _element("polyline", {"points": points, "fill": "none", **stroke})
    place: dict[str, str | float | None] = {"class": shape.role, "x": shape.x, "y": shape.y}
    if isinstance(shape, Box):
        place |= {"width": _short(shape.width), "height": _short(shape.height), "rx": shape.radius}
        return _element("rect", place | {"fill": shape.fill, "stroke": shape.outline})
    place |= {
        "font-size": None if shape.size == TEXT_SIZE else shape.size,
        "font-weight": "bold" if shape.bold else None,
        "text-anchor": None if shape.anchor == "middle" else shape.anchor,
        "fill": None if shape.colour == INK else shape.colour,
    }
    return _element("text", place, escape(shape.text, quote=False))
