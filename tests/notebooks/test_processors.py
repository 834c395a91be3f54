from dataclasses import replace

import numpy as np

from spkbench import Study
from spkbench.corpus.simulated import SimulatedSound, simulate


class RoundedOtherwise(SimulatedSound):
    @property
    def key(self):
        return super().key[::-1]

    def blocks(self, rate):
        for block in super().blocks(rate):
            yield np.append(block[:-1], np.nextafter(block[-1], np.float32(1)))


def test_the_last_bit_of_a_simulated_sample_changes_neither_the_ubm_nor_the_cohort():
    here = simulate(background_speakers=8, evaluation_speakers=4, segment_seconds=2, takes=1)
    there = replace(here, sounds=tuple(RoundedOtherwise(**vars(sound)) for sound in here.sounds))
    scores = [Study(corpus, components=8, cepstra=3).score("svm+s").scores for corpus in (here, there)]
    np.testing.assert_allclose(*scores, atol=0.01)
