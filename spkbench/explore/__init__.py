"""Widgets that join controls to figures. Each explorer has a module of its own, and builds on `Explorer`."""

from spkbench.explore.audio import Clip, clip_of
from spkbench.explore.explorer import Explorer, choice, memo, slider, switch
from spkbench.explore.panel import Panel
