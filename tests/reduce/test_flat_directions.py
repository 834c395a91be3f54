"""A direction without any variance, as NAP leaves, must not turn rounding into signal."""

import numpy as np
import pytest

from spkbench import Study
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


@pytest.mark.parametrize("stages", ["lda:20+plda", "gib:20+wccn+plda", "lda:20+pca:20,whiten,cap+cosine", "wccn+plda"])
def test_the_last_bits_of_the_vectors_do_not_decide_the_scores_after_nap(stages):
    random, speakers = np.random.default_rng(0), np.repeat(np.arange(80), 12)
    vectors = random.normal(size=(80, 20))[speakers] + random.normal(size=(960, 20)) * np.linspace(0.6, 3, 20)
    nudged = vectors * (1 + 2e-7 * random.normal(size=vectors.shape))
    first, second = (Study.from_vectors(each, speakers).score(f"nap:3+{stages}").scores for each in (vectors, nudged))
    np.testing.assert_allclose(first, second, atol=1e-4 * first.std())
