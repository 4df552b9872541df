"""The page on which a tree is built by hand. It is made of plain files, so nothing needs building."""

from importlib.resources import files

from jinja2 import Template

_SCRIPTS = ("elements", "canvas", "cuts", "levels", "splitter", "panel", "editor")


def _text(name: str) -> str:
    return (files("cleartree.draft.editor") / "static" / name).read_text(encoding="utf-8")


def script(home: str) -> str:
    """One module, for the "page" or the "widget"."""
    screens = ("setup", "results") if home == "page" else ()
    return "\n".join(_text(f"{name}.js") for name in (*_SCRIPTS, *screens, home))


def look() -> str:
    shared = (files("cleartree.display") / "templates" / "base.css").read_text(encoding="utf-8")
    return shared + _text("editor.css")


def page(title: str) -> str:
    html: str = Template(_text("page.html"), autoescape=True).render(
        title=title, look=look(), page_look=_text("page.css"), script=script("page")
    )
    return html
