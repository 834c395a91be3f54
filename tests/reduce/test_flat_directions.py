"""A direction without any variance, as NAP leaves, must not turn rounding into signal."""

import numpy as np

from spkbench.reduce.nuisance import NAP, WCCN
from spkbench.reduce.scatter import SpeakerScatter


def test_wccn_after_nap_whitens_what_is_left_and_leaves_the_rest_empty():
    random, speakers = np.random.default_rng(0), np.repeat(np.arange(30), 6)
    block = (random.normal(size=(30, 6))[speakers] + random.normal(size=(180, 6)) * np.arange(1, 7)).astype(np.float32)
    block = NAP(1).fit(block, speakers).transform(block)
    whitened = WCCN().fit(block, speakers).transform(block)
    variances = np.linalg.eigvalsh(SpeakerScatter.of(whitened, speakers).within(0))
    np.testing.assert_allclose(variances[1:], variances[-1], rtol=1e-4)
    assert np.linalg.svd(whitened, compute_uv=False)[-1] < 1e-5 * np.linalg.norm(whitened)
