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
from weakref import WeakKeyDictionary

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any

PATH = "/home/sandbox/.sandq-shown"
MOST_DISPLAYS, MOST_BYTES, LARGEST_DISPLAY = 64, 12 << 20, 8 << 20
LONGEST_TEXT, LONGEST_SIDE = 1 << 16, 2048
# These functions of pyplot's read or finish a plot, and seldom begin one.
FINISHING = {"savefig", "tight_layout", "subplots_adjust", "legend", "colorbar", "draw", "clf", "gci"}
FINISHING |= {"axis", "xlim", "ylim", "xticks", "yticks"}

# A session sets the descriptor that its call's records go to.
session: "int | None" = None
displays = recorded = 0
# The hash of each figure's last picture.
pictures: "WeakKeyDictionary[object, int]" = WeakKeyDictionary()


def begin_call() -> None:
    global displays, recorded
    displays = recorded = 0
    pictures.clear()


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
    before = None if again else pictures.get(figure)
    if (before is not None and not figure.stale) or not has_room():
        return
    image = io.BytesIO()
    dpi = min(figure.dpi, LONGEST_SIDE / max(figure.get_size_inches()))
    figure.savefig(image, format="png", dpi=dpi, bbox_inches="tight")
    png = image.getvalue()
    pictures[figure], figure.stale = hash(png), False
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
            if would_block(sys._getframe(1)):
                dismiss(manager)
        except Exception:
            pass
        if os.environ.get("DISPLAY"):
            plain_show(manager)

    manager_class.show = show


def way_into_pyplot(frame: "FrameType | None") -> "tuple[str, str]":
    """Give the function of pyplot's that led to a frame, and the file that called it."""
    function = ""
    while frame and frame.f_globals.get("__name__", "").startswith("matplotlib"):
        if frame.f_globals["__name__"] == "matplotlib.pyplot":
            function = frame.f_code.co_name
        frame = frame.f_back
    return function, frame.f_code.co_filename if frame else ""


def would_block(backend_show: "FrameType") -> bool:
    """Tell whether a screen would have kept the program waiting until its windows were closed."""
    block = backend_show.f_locals.get("block")
    blocks = not sys.modules["matplotlib"].is_interactive() if block is None else block
    return bool(blocks) and way_into_pyplot(backend_show)[0] == "show"


def contents(manager: "Any") -> "list[object]":
    return [child for axes in manager.canvas.figure.axes for child in axes.get_children()]


def dismiss(manager: "Any") -> None:
    """Have the next plot start a new figure, as it would once this one's window was closed.

    Until then the figure stays. Programs that were written with no screen save it after show(), and
    their tests look at it through gca(), so closing it now would change files and verdicts.
    """
    manager._sandq_dismissed = contents(manager)
    pyplot: Any = sys.modules["matplotlib.pyplot"]
    if pyplot.gcf.__code__.co_filename != dismiss.__code__.co_filename:
        pyplot.gcf = replacing_dismissed(pyplot, pyplot.gcf)


def replacing_dismissed(pyplot: "Any", plain_gcf: "Callable[[], Any]") -> "Callable[[], Any]":
    def gcf() -> "Any":
        figure = plain_gcf()
        manager = figure.canvas.manager
        if not getattr(manager, "_sandq_dismissed", None):
            return figure
        function, caller = way_into_pyplot(sys._getframe(1))
        # pandas and seaborn begin a plot by asking for the current axes.
        begins = "-packages/" in caller if function in ("", "gca") else function not in FINISHING
        if not begins or vars(manager).pop("_sandq_dismissed") != contents(manager):
            return figure
        pyplot.close(figure)
        return pyplot.figure(manager.num)

    return gcf
