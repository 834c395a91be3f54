"""The stage that adds altered copies of the background's audio."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from spkbench.errors import InputError, check_integer
from spkbench.frontend.distortion import change_channel, change_speed
from spkbench.pipeline.extraction import Samples
from spkbench.stage import Shape, Stage

SPEEDS = (0.9, 1.1, 0.8, 1.2, 0.95, 1.05)


@dataclass(frozen=True)
class Augmentation:
    """One way to alter a sound: to another speed, or over a random channel."""

    voice: int  # 0 if the speaker stays the same; each speed makes a new one, and has a number from 1
    channel_seed: tuple[int, ...] = ()

    def __call__(self, original: Samples) -> Iterator[np.ndarray]:
        blocks = original.blocks(original.rate)
        if self.voice:
            return change_speed(blocks, SPEEDS[self.voice - 1])
        return change_channel(
            blocks, original.rate, np.random.default_rng((*self.channel_seed, int(original.key[-32:], 16)))
        )


class Augment(Stage):
    """Adds copies of each background segment, over other `channels` and at other `speeds`.

    The stages that take frames, such as the UBM, are fitted on the originals alone.
    """

    takes = gives = "audio"

    def __init__(self, *, channels: int = 0, speeds: int = 0) -> None:
        check_integer("channels", channels, 0, 6)
        check_integer("speeds", speeds, 0, len(SPEEDS))
        if not channels + speeds:
            raise InputError("augment needs a number of copies, as in augment:channels=1,speeds=2.")
        self.channels = channels
        self.speeds = speeds

    def augmentations(self, seed: int) -> tuple[Augmentation, ...]:
        channels = (Augmentation(0, (seed, copy)) for copy in range(self.channels))
        return *channels, *map(Augmentation, range(1, self.speeds + 1))

    def plan(self, shape: Shape) -> Shape:
        added = shape.background * (self.channels + self.speeds)
        originals = shape.background - shape.freedom if self.channels else shape.speakers
        return replace(
            shape,
            background=shape.background + added,
            rows=shape.rows + added,
            speakers=shape.speakers * self.speeds + originals,
            freedom=shape.freedom * (1 + self.speeds) + shape.background * self.channels,
        )
