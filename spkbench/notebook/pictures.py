"""Small PNGs of figures, for notebooks that are read without a kernel."""

import asyncio
import atexit
import io
import os
import threading
from collections.abc import Coroutine, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import av
import numpy as np

from spkbench.notebook.running import PICTURES_VARIABLE

_SCALE = 1.5
_PAGE_WIDTH = 1000
_MOST_SECONDS = 120


@dataclass(frozen=True)
class Picture:
    png: bytes
    width: int  # on screen


class _Browser:
    """Stays open, since starting one takes ten times as long as drawing a figure."""

    def __init__(self) -> None:
        import kaleido

        async def opened() -> Any:
            return await kaleido.Kaleido(mathjax=False, timeout=_MOST_SECONDS).__aenter__()

        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, name="spkbench-pictures", daemon=True).start()
        self._kaleido = self._run(opened())
        # Closing uses a thread pool, which is already shut down when ordinary exit handlers run.
        getattr(threading, "_register_atexit", atexit.register)(lambda: self._run(self._kaleido.close()))

    def _run(self, work: Coroutine[Any, Any, Any]) -> Any:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result(_MOST_SECONDS)

    def draw(self, figure: dict[str, Any]) -> np.ndarray:
        """(height, width, 3) pixels."""
        size = {side: figure["layout"].get(side, usual) for side, usual in (("width", 800), ("height", 500))}
        png = self._run(self._kaleido.calc_fig(figure, opts={"format": "png", "scale": _SCALE, **size}))
        with av.open(io.BytesIO(png), "r") as file:
            return next(file.decode(video=0)).to_ndarray(format="rgb24")


@cache
def _browser() -> _Browser | None:
    try:
        return _Browser()
    except Exception:  # a browser that is missing and one that cannot start leave the same choice
        return None


def picture_of(figures: Sequence[dict[str, Any]]) -> Picture | None:
    """The figures side by side, in as many rows as they need. None without Chrome or Chromium."""
    browser = None if os.environ.get(PICTURES_VARIABLE) == "off" else _browser()
    if browser is None:
        return None
    pixels = _tiled([browser.draw(figure) for figure in figures], round(_SCALE * _PAGE_WIDTH))
    return Picture(palette_png(pixels), round(pixels.shape[1] / _SCALE))


def _tiled(images: list[np.ndarray], width: int) -> np.ndarray:
    places, left, top, bottom = [], 0, 0, 0
    for image in images:
        if left and left + image.shape[1] > width:
            left, top = 0, bottom
        places.append((slice(top, top + image.shape[0]), slice(left, left + image.shape[1])))
        left, bottom = left + image.shape[1], max(bottom, top + image.shape[0])
    page = np.full((bottom, max(columns.stop for _, columns in places), 3), 255, np.uint8)
    for place, image in zip(places, images, strict=True):
        page[place] = image
    return page


def palette_png(pixels: np.ndarray) -> bytes:
    """In 256 colours, which takes a third of the bytes."""
    frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
    frame.pts = 0
    graph = av.filter.Graph()
    source = graph.add("buffer", f"video_size={frame.width}x{frame.height}:pix_fmt=rgb24:time_base=1/1")
    split, palette = graph.add("split"), graph.add("palettegen", "reserve_transparent=0:stats_mode=single")
    paint = graph.add("paletteuse", "dither=none")
    source.link_to(split)
    split.link_to(paint, 0, 0)
    split.link_to(palette, 1, 0)
    palette.link_to(paint, 0, 1)
    paint.link_to(graph.add("buffersink"))
    graph.configure()
    graph.vpush(frame)
    graph.vpush(None)
    encoder = av.CodecContext.create("png", "w")
    encoder.width, encoder.height, encoder.pix_fmt = frame.width, frame.height, "pal8"
    encoder.options = {"compression_level": "9", "pred": "none"}
    return b"".join(map(bytes, encoder.encode(graph.vpull()) + encoder.encode(None)))
