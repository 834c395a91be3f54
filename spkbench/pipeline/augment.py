"""The stage that adds altered copies of the background's audio."""

from dataclasses import replace

from spkbench.corpus.audio.degradation import AUGMENT_STRENGTH, Channel, Degradation
from spkbench.errors import InputError, check_integer
from spkbench.stage import Shape, Stage

SPEEDS = (0.9, 1.1, 0.8, 1.2, 0.95, 1.05)


class Augment(Stage):
    """Adds copies of each background segment, over other `channels` and at other `speeds`.

    The stages that take frames, such as the UBM, are fitted on the originals alone.
    """

    takes, gives = "audio", "copies"

    def __init__(self, *, channels: int = 0, speeds: int = 0) -> None:
        check_integer("channels", channels, 0, 6)
        check_integer("speeds", speeds, 0, len(SPEEDS))
        if not channels + speeds:
            raise InputError("augment needs a number of copies, as in augment:channels=1,speeds=2.")
        self.channels = channels
        self.speeds = speeds

    def copies(self, seed: int) -> dict[Degradation, int]:
        """How each copy is made, and its voice: 0 keeps the speaker, and each speed makes a new one."""
        channel = Channel(AUGMENT_STRENGTH)
        channels = {Degradation(channel=channel, seed=f"{seed} copy {copy}"): 0 for copy in range(self.channels)}
        return channels | {Degradation(speed=speed): voice for voice, speed in enumerate(SPEEDS[: self.speeds], 1)}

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
