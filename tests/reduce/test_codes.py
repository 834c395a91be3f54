"""The trellis against an exhaustive search and Shannon's bound, and the stage that spends the bits."""

import numpy as np
import pytest

from spkbench.errors import InputError
from spkbench.reduce import GIB, Bytes
from spkbench.reduce.codes import water_filling
from spkbench.reduce.information import information_curve
from spkbench.reduce.trellis import Trellis, _coins, rotated
from spkbench.stage import Vectors


def gaussian(count, width, seed=0):
    return np.random.default_rng(seed).standard_normal((count, width)).astype(np.float32)


def fitted(stage, background, widths=None):
    return stage.fit(Vectors(background, widths or background.shape[1:]), np.arange(len(background)) // 4)


def decibels(stage, values):
    codes = stage.encode(Vectors(values, stage.widths_))
    assert codes.dtype == np.uint8 and codes.shape == (len(values), stage.n_bytes)
    return 10 * np.log10(np.mean(values**2) / np.mean((values - stage.decode(codes).values) ** 2))


@pytest.mark.parametrize("bits", [[2] * 8, [0.4] * 40, [8, 4.5, 2.5, 0.6, 0.3, 0.1]])
def test_the_search_finds_the_best_of_all_streams(bits):
    trellis, values = Trellis.of(np.ones(len(bits)), np.array(bits)), gaussian(5, len(bits))
    words = trellis.decode(np.arange(2**16, dtype="<u2").view(np.uint8).reshape(-1, 2))
    least = [((words - row) ** 2).sum(axis=1).min() for row in values]
    np.testing.assert_allclose(((trellis.decode(trellis.encode(values)) - values) ** 2).sum(axis=1), least, rtol=1e-4)


@pytest.mark.parametrize("width", [192, 2048])
@pytest.mark.parametrize(("bits", "gap"), [(0.125, 0.25), (1, 0.5), (2, 0.8), (8, 2.5)])
def test_gaussian_values_come_near_shannons_bound(width, bits, gap):
    stage = fitted(Bytes(int(width * bits / 8)), gaussian(800, width))
    assert 6.02 * bits - gap < decibels(stage, gaussian(60_000 // width, width, 1)) < 6.02 * bits


def test_the_coins_are_those_of_splitmix64():
    published = [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F, 0xF88BB8A8724C81EC]
    assert _coins(np.arange(4)).tolist() == [number >> 63 for number in published]


@pytest.mark.parametrize(
    ("width", "size", "expected"),
    [
        (192, 24, [0.21468, -0.61257, 1.11382, -0.90474]),
        (192, 2, [-0.02949, -0.54404, -0.20545, 0.44343]),
        (16, 16, [0.11326, 0.93339, 2.88149, -0.07699]),
        (3328, 416, [-0.95843, -0.68533, 2.26744, -0.30314]),
        (3328, 4, [0.07074, -0.47257, 0.32435, 0.51523]),
        (1030, 515, [1.77183, 4.02209, -1.17237, 2.1388]),
    ],
)
def test_stored_codes_decode_as_they_always_have(width, size, expected):
    """These figures are the format. If they fail, users' codes are lost: never renew them."""
    code = (np.arange(size) * 37 + 125).astype(np.uint8)[None]
    code[0, -1] = 0b1000_0110
    decoded = fitted(Bytes(size), np.empty((0, width), np.float32)).decode(code).values[0]
    np.testing.assert_allclose(decoded[[0, 1, width // 2, -1]], expected, atol=2e-5)


def test_what_a_saved_system_has_learned_keeps_its_meaning():
    """The first value reads 3 bits of the first byte, and the last bit of the second byte names the length."""
    stage, trellis = Bytes(2), Trellis(12, np.array([3, 15]), np.array([2, 0.5], np.float32))
    inverses = [np.array([[0, 1], [-1, 0]], np.float32), np.array([[3]], np.float32)]
    learned = {"widths_": (2, 1), "bases_": inverses, "inverses_": inverses, "kept_": np.array([2, 0])}
    vars(stage).update(learned, trellis_=trellis, lengths_=np.array([1.0, 10]), mean_=np.array([1, 2, 3], np.float32))
    decoded = stage.decode(np.array([[0b1010_0101, 0b0001_1100], [0b1010_0101, 0b1001_1100]], np.uint8)).values
    np.testing.assert_allclose(decoded[0], [1, 2.82043, 2.13574], atol=1e-5)
    np.testing.assert_allclose(decoded[1] - [1, 2, 3], 10 * (decoded[0] - [1, 2, 3]), atol=1e-4)
    with pytest.raises(ValueError, match="without a gap"):
        Trellis(12, np.array([30, 15]), trellis.scales)


@pytest.mark.parametrize("scale", [1e-3, 1, 300])
def test_without_a_background_any_vector_keeps_its_direction_and_length(scale):
    stage, spikes = fitted(Bytes(64), np.empty((0, 256), np.float32)), scale * np.eye(256, dtype=np.float32)[:40]
    assert decibels(stage, spikes) > 10 and decibels(stage, scale * abs(gaussian(40, 256))) > 10
    with pytest.raises(InputError, match="Rescale"):
        stage.encode(Vectors.of(1e12 * spikes))


def test_a_background_brings_unequal_directions_near_their_own_bound():
    spread = np.geomspace(4, 0.05, 128).astype(np.float32)
    background, values = (rotated(gaussian(count, 128, count) * spread) for count in (2000, 200))
    bits, error = water_filling(spread.astype(float) ** 2, 128)
    bound = 10 * np.log10(np.sum(spread**2) / np.minimum(spread**2, error).sum())
    assert bits.sum() == pytest.approx(128) and bits[0] - bits[20] == pytest.approx(np.log2(spread[0] / spread[20]))
    assert bound - 1.1 < decibels(fitted(Bytes(16, power=1), background), values) < bound
    assert (
        decibels(fitted(Bytes(16), background), values) > decibels(fitted(Bytes(16, power=0), background), values) + 4
    )


@pytest.mark.parametrize("count", [1, 2, 10])
def test_a_tiny_background_does_little_harm(count):
    assert decibels(fitted(Bytes(64), gaussian(count, 128)), gaussian(50, 128, 1)) > 17


def test_the_bottlenecks_rule_gives_each_direction_its_bits_at_the_beta_that_is_named(labelled):
    values, speakers = labelled([8] * 60, 24)
    stage = Bytes(6, gib=True).fit(Vectors.of(values), speakers)
    beta, eigenvalues = float(stage.notes_[0].split()[-1].rstrip(".")), GIB(1).fit(values, speakers).eigenvalues_
    rule = np.maximum(np.log2((beta - 1) * (1 - eigenvalues) / eigenvalues) / 2, 0)
    np.testing.assert_allclose(stage.trellis_.ends, np.cumsum(rule)[: len(stage.kept_)] + 0.5, atol=0.65)
    assert 43 <= information_curve(eigenvalues, [beta]).complexity[0] <= 48.1


def test_signs_are_plain_sign_bits():
    values = gaussian(5, 64)
    stage = fitted(Bytes(8, signs=True), values[:0])
    np.testing.assert_array_equal(stage.encode(Vectors.of(values)), np.packbits(values < 0, 1, "little"))
    np.testing.assert_array_equal(np.sign(stage.transform(Vectors.of(values)).values), np.sign(values))


@pytest.mark.parametrize("stage", [Bytes(1), Bytes(30), Bytes(5, gib=True), Bytes(2, signs=True), Bytes(99, pad=True)])
def test_blocks_are_kept_and_a_code_depends_on_its_own_vector_alone(stage):
    vectors = Vectors(gaussian(300, 30), (20, 0, 10))
    codes = fitted(stage, vectors.values, vectors.widths).encode(vectors)
    np.testing.assert_array_equal(stage.encode(vectors[290:]), codes[290:])
    assert stage.decode(codes).widths == (20, 0, 10) and decibels(stage, vectors.values) > 0.3


@pytest.mark.parametrize(
    ("stage", "message"),
    [
        (Bytes(33), "the limit is 32"),
        (Bytes(5, signs=True), "the limit is 4"),
        (Bytes(0), "whole number"),
        (Bytes(2.5), "whole number"),
        (Bytes(4, gib=True, signs=True), "Give one"),
    ],
)
def test_a_code_that_cannot_be_made_is_refused(stage, message):
    with pytest.raises(InputError, match=message):
        fitted(stage, gaussian(40, 32))
