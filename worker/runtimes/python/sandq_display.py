"""The rich forms of a session's values, by the methods that notebooks agree on."""

import io
import sys
from binascii import a2b_base64

import sandq_shown

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def display(*values: object) -> None:
    """Add each value to the call's result: as text, and as HTML or PNG if it has those forms."""
    for value in values:
        show(value, text_of(value), plain_too=True)


def text_of(value: object) -> str:
    pandas = sys.modules.get("pandas")
    if pandas and is_a(value, "pandas", "DataFrame") and pandas.get_option("display.max_columns") == 0:
        # That setting hides the columns that would not fit a terminal.
        with pandas.option_context("display.max_columns", 20):
            return repr(value)
    return repr(value)


def is_a(value: object, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def show(value: "Any", text: str, plain_too: bool = False) -> None:
    if is_a(value, "matplotlib.figure", "Figure"):
        sandq_shown.add_figure(value, again=True)
        return
    bundle = form(value, "_repr_mimebundle_", include=None, exclude=None)
    bundle = bundle if isinstance(bundle, dict) else {}
    html = bundle.get("text/html") or form(value, "_repr_html_")
    html = html if isinstance(html, str) else ""
    png = picture(value) if is_a(value, "PIL.Image", "Image") else bundle.get("image/png") or form(value, "_repr_png_")
    png = a2b_base64(png) if isinstance(png, str) else png if isinstance(png, bytes) else b""
    if (html or png or plain_too) and sandq_shown.has_room():
        sandq_shown.add(text, html, png)


def form(value: object, method: str, **options: None) -> object:
    """The type is asked first: a class has its instances' methods, and a mock has every one."""
    if not hasattr(type(value), method):
        return None
    try:
        made = getattr(value, method)(**options)
    except NotImplementedError:
        return None
    except Exception as error:
        print(f"{type(value).__name__}.{method} failed: {error!r}", file=sys.stderr)
        return None
    return made[0] if isinstance(made, tuple) and made else made  # The rest is metadata.


def picture(image: "Any") -> bytes:
    if not image.width or not image.height:
        return b""
    small = image.convert("RGBA" if "A" in image.mode or "transparency" in image.info else "RGB")
    small.thumbnail((sandq_shown.LONGEST_SIDE,) * 2)
    small.save(png := io.BytesIO(), "PNG")
    return png.getvalue()


def close_figures(showing: bool) -> None:
    """End a call as a notebook does, with no figure open."""
    if not (pyplot := sys.modules.get("matplotlib.pyplot")) or not pyplot.get_fignums():
        return
    try:
        for figure in map(pyplot.figure, pyplot.get_fignums() if showing else ()):
            if len(figure.get_children()) > 1:  # The first is its background.
                sandq_shown.add_figure(figure)
    finally:
        pyplot.close("all")
