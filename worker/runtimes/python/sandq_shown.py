"""Records what a program shows, for the worker to read: a value, an error or a display, in JSON, on each line.

A job gets this file only once it imports matplotlib. The bounds that count are the worker's; those
here spare the program the work of passing them.
"""

import io
import json
import os
import sys
import warnings
from binascii import b2a_base64

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

PATH = "/home/sandbox/.sandq-shown"
MOST_DISPLAYS, MOST_BYTES, LARGEST_DISPLAY = 64, 12 << 20, 8 << 20
LONGEST_TEXT, LONGEST_SIDE = 1 << 16, 2048

# A session sets the descriptor that its call's records go to.
session: "int | None" = None
displays = recorded = 0


def record(**fields: object) -> int:
    line = json.dumps(fields, ensure_ascii=False).encode(errors="replace") + b"\n"
    with open(PATH if session is None else session, "ab", closefd=session is None) as file:
        return file.write(line)


def clip(text: str) -> str:
    half, extra = LONGEST_TEXT // 2, len(text) - LONGEST_TEXT
    return f"{text[:half]}\n[{extra} characters left out]\n{text[-half:]}" if extra > 0 else text


def has_room() -> bool:
    """An empty display tells the worker that one was left out."""
    global displays
    if displays < MOST_DISPLAYS and recorded < MOST_BYTES:
        return True
    if displays <= MOST_DISPLAYS:
        displays = MOST_DISPLAYS + 1
        record(display={})
    return False


def add(text: str, html: str = "", png: bytes = b"") -> None:
    global displays, recorded
    displays += 1
    if len(html.encode(errors="replace")) + len(png) > LARGEST_DISPLAY:
        html, png = "", b""
        record(display={})
    recorded += record(display={"text": clip(text), "html": html, "png": b2a_base64(png, newline=False).decode()})


def add_figure(figure: "Any", again: bool = False) -> None:
    """Unless asked for it again, pass over a figure that is as it was last shown."""
    before = None if again else vars(figure).get("_sandq_shown")
    if (before is not None and not figure.stale) or not has_room():
        return
    image = io.BytesIO()
    dpi = min(figure.dpi, LONGEST_SIDE / max(figure.get_size_inches()))
    figure.savefig(image, format="png", dpi=dpi, bbox_inches="tight")
    png = image.getvalue()
    figure._sandq_shown, figure.stale = hash(png), False
    if hash(png) != before:
        add(repr(figure), png=png)


def adopt(manager_class: "Any") -> None:
    """Catch what plt.show() and Figure.show() do with each figure, whichever backend lacks a screen."""
    plain_show = manager_class.show

    def show(manager: "Any") -> None:
        figure = manager.canvas.figure
        if session is not None:
            try:
                add_figure(figure)
            finally:
                sys.modules["matplotlib.pyplot"].close(figure)
            return
        try:
            # With no screen nothing would be drawn, so a job must not hear of what goes wrong.
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                add_figure(figure)
        except Exception:
            pass
        if os.environ.get("DISPLAY"):
            plain_show(manager)

    manager_class.show = show
