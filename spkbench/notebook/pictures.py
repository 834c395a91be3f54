"""Small PNGs of figures, for notebooks that are read without a kernel."""

import asyncio
import atexit
import io
import os
import threading
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from PIL import Image

from spkbench.notebook.running import PICTURES_VARIABLE

_SCALE = 1.5
_PAGE_WIDTH = 1000
_MOST_SECONDS = 120


@cache
def _browser() -> Callable[[dict[str, Any]], Image.Image] | None:
    """What draws a figure. Its browser stays open, since starting one takes ten times as long as drawing."""
    import kaleido

    def run(work: Any) -> Any:
        return asyncio.run_coroutine_threadsafe(work, loop).result(_MOST_SECONDS)

    async def opened() -> Any:
        return await kaleido.Kaleido(mathjax=False, timeout=_MOST_SECONDS).__aenter__()

    def draw(figure: dict[str, Any]) -> Image.Image:
        size = {side: figure["layout"].get(side, usual) for side, usual in (("width", 800), ("height", 500))}
        return Image.open(io.BytesIO(run(browser.calc_fig(figure, opts={"format": "png", "scale": _SCALE, **size}))))

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    try:
        browser = run(opened())
    except Exception:  # a browser that is missing and one that cannot start leave the same choice
        return None
    atexit.register(lambda: run(browser.close()))  # or its profile would stay in the temporary folder
    return draw


def picture_of(figures: Sequence[dict[str, Any]]) -> tuple[bytes, int] | None:
    """A PNG of the figures, in as many rows as they need, and its width on screen. None without Chrome or Chromium."""
    if os.environ.get(PICTURES_VARIABLE) == "off" or not (draw := _browser()):
        return None
    placed, left, top, right, bottom = [], 0, 0, 0, 0
    for image in map(draw, figures):
        if left and left + image.width > _SCALE * _PAGE_WIDTH:
            left, top = 0, bottom
        placed.append((image, (left, top)))
        left += image.width
        right, bottom = max(right, left), max(bottom, top + image.height)
    page, file = Image.new("RGB", (right, bottom), "white"), io.BytesIO()
    for image, corner in placed:
        page.paste(image, corner)
    page.quantize(method=Image.Quantize.MAXCOVERAGE).save(file, "PNG", optimize=True)  # a third of the bytes
    return file.getvalue(), round(right / _SCALE)
