import os
import pickle
import subprocess
import sys
import tracemalloc

import av
import numpy as np
import pytest
import soundfile
from scipy.signal import correlate

from spkbench.corpus import open_sound, read_samples
from spkbench.corpus.audio import probing
from spkbench.corpus.audio.recording import Recording
from spkbench.errors import InputError
from spkbench.runtime.cache import Cache

READ = {
    "lhotse/stereo.wav": (8000, 8000),
    "lhotse/stereo.sph": (8000, 8000),
    "lhotse/stereo.opus": (8000, 8043),
    "lhotse/stereo.mp3": (8000, 8000),
    "lhotse/mono_c0.wav": (8000, 4000),
    "lhotse/mono_c1.wav": (8000, 4000),
    "lhotse/mono_c0.opus": (8000, 4043),
    "lhotse/common_voice_en_651325.mp3": (48000, 114048),
    "lhotse/2412-153948-0001.flac": (16000, 168160),
    "scipy/test-44100Hz-be-1ch-4bytes.wav": (44100, 4410),
    "scipy/test-44100Hz-le-1ch-4bytes.wav": (44100, 4410),
    "scipy/test-44100Hz-le-1ch-4bytes-rf64.wav": (44100, 4410),
    "scipy/test-8000Hz-le-2ch-1byteu.wav": (8000, 800),
}
REFUSED = {
    "scipy/test-44100Hz-2ch-32bit-float-be.wav": "too short: 441 samples",
    "scipy/test-44100Hz-2ch-32bit-float-le.wav": "too short: 441 samples",
    "scipy/test-44100Hz-le-1ch-4bytes-early-eof.wav": "truncated",
    "scipy/test-48000Hz-2ch-64bit-float-le-wavex.wav": "too short: 480 samples",
    "scipy/test-8000Hz-be-3ch-5S-24bit.wav": "too short: 5 samples",
    "scipy/test-8000Hz-le-3ch-5S-24bit.wav": "too short: 5 samples",
    "scipy/test-8000Hz-le-3ch-5S-24bit-rf64.wav": "too short: 5 samples",
    "scipy/test-8000Hz-le-1ch-1byte-ulaw.wav": "too short: 9 samples",
}


def samples_of(path, channel=None):
    sound = open_sound(path, channel)
    return read_samples(sound, sound.rate)


def chirp(seconds, rate):
    time = np.arange(round(seconds * rate)) / rate
    return (0.4 * np.sin(2 * np.pi * (100 * time + 40 * time**2))).astype(np.float32)


def encode(path, samples, rate, codec):
    with av.open(str(path), "w") as container:
        container.metadata["title"] = "TITLE"
        stream = container.add_stream(codec, rate=rate, layout="mono", options={"b": "64k"})
        frame = av.AudioFrame.from_ndarray(samples[None], format="fltp", layout="mono")
        frame.sample_rate, frame.pts = rate, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])


def sphere(path, coding, count, body, sample_bytes=2):
    fields = f"channel_count -i 1\nsample_count -i {count}\nsample_rate -i 8000\nsample_n_bytes -i {sample_bytes}\n"
    header = f"NIST_1A\n   1024\n{fields}sample_byte_format -s2 01\nsample_coding -s{len(coding)} {coding}\nend_head\n"
    path.write_bytes(header.encode().ljust(1024) + body)


def test_every_reference_file_has_an_expected_result(reference):
    files = {f"{path.parent.name}/{path.name}" for path in (reference / "audio").glob("*/*") if path.stem[0].islower()}
    assert files | {"lhotse/2412-153948-0001.flac"} == {*READ, *REFUSED}


@pytest.mark.parametrize("name", READ)
def test_reference_audio_is_read(reference, name):
    sound = open_sound(reference / "audio" / name, "A")
    samples = read_samples(sound, sound.rate)
    assert (sound.rate, len(samples)) == READ[name]
    assert samples.dtype == np.float32
    expected = soundfile.read(reference / "audio" / name, always_2d=True)[0][: len(samples), 0]
    np.testing.assert_allclose(samples, expected, atol=1e-4)


@pytest.mark.parametrize("name", REFUSED)
def test_reference_audio_is_refused_for_its_true_reason(reference, name):
    with pytest.raises(InputError, match=f"{name} is {REFUSED[name]}"):
        open_sound(reference / "audio" / name, "A")


def test_sides_of_a_call_are_never_mixed(reference):
    call = reference / "audio/lhotse/stereo.wav"
    with pytest.raises(InputError, match=r"stereo\.wav has channels that differ.*--channel"):
        open_sound(call)
    both = soundfile.read(call, dtype="float32")[0]
    for name, column in (("A", 0), ("left", 0), (1, 0), ("b", 1), ("2", 1)):
        np.testing.assert_array_equal(samples_of(call, name), both[:, column])
        np.testing.assert_array_equal(samples_of(call.with_suffix(".sph"), name), both[:, column])
    assert 1 + (len(samples_of(call, "A")) - 200) // 80 == 98
    assert open_sound(call, "A").key != open_sound(call, "B").key
    with pytest.raises(InputError, match="no channel 3, only 2"):
        open_sound(call, 3)
    with pytest.raises(InputError, match="counted from 1"):
        open_sound(call, 0)


def test_channels_are_compared_past_a_silent_or_shared_opening(tmp_path):
    tone = chirp(4, 8000)
    soundfile.write(tmp_path / "same.wav", np.c_[tone, tone], 8000)
    assert len(samples_of(tmp_path / "same.wav")) == len(tone)
    soundfile.write(tmp_path / "late.wav", np.r_[np.zeros((16000, 2)), np.c_[tone, tone], np.c_[tone, 0 * tone]], 8000)
    with pytest.raises(InputError, match="channels that differ"):
        open_sound(tmp_path / "late.wav")


@pytest.mark.parametrize(
    "name",
    [
        *(f"{subtype}.wav" for subtype in ("PCM_U8", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW")),
        *("IMA_ADPCM.wav", "MS_ADPCM.wav", "GSM610.wav", "PCM_16.flac", "PCM_16.aiff", "ULAW.nist", "VORBIS.ogg"),
        *("OPUS.ogg", "aac.m4a", "alac.m4a", "libopus.webm", "MPEG_LAYER_III.mp3"),
        *("wavpack.wv", "tta.tta", "flac.mka", "pcm_s16le.avi"),
    ],
)
def test_formats_give_the_signal_whole_and_from_any_point(tmp_path, name):
    path, codec, rate = tmp_path / name, name.partition(".")[0], 48000 if "webm" in name else 16000
    signal = chirp(4, rate)
    if codec.isupper():
        soundfile.write(path, signal, rate, codec)
    else:
        encode(path, signal, rate, codec)
    whole = samples_of(path)
    assert 0 <= len(whole) - len(signal) < 0.1 * rate
    assert np.corrcoef(whole[: len(signal)], signal)[0, 1] > 0.98
    piece = open_sound(path).pieces[0]
    assert abs(piece.stop - len(whole)) < 0.1 * rate
    cut = read_samples(Recording((piece._replace(start=2 * rate + 7, stop=3 * rate),)), rate)
    assert len(cut) == rate - 7
    slack = rate // 1000 if "webm" in name else 0  # WebM keeps times to a millisecond
    shifts = range(2 * rate + 7 - slack, 2 * rate + 8 + slack)
    assert min(np.abs(cut - whole[shift : shift + len(cut)]).max() for shift in shifts) < 0.01


@pytest.mark.parametrize("name", ["size0.wav", "padded.mp3", "mp3in.wav", "alac.caf"])
def test_audio_that_ffmpeg_plays_whole_is_read(shared, name):
    sound = open_sound(shared / "cases/audio" / name)
    samples, original = read_samples(sound, 16000), (shared / "cases/audio/size0.wav").read_bytes()[44:]
    assert len(samples) / 16000 == pytest.approx(12, abs=0.1)
    assert sound.seconds == pytest.approx(12, abs=0.25)
    original = np.frombuffer(original, "<i2") / 32768
    assert correlate(samples, original).max() / np.linalg.norm(samples) / np.linalg.norm(original) > 0.95


@pytest.mark.parametrize("suffix", ["amr", "3gp"])
def test_recordings_from_phones_are_read(shared, suffix):
    sound = open_sound(min((shared / "cases/phones/c").rglob(f"*.{suffix}")))
    assert len(read_samples(sound, 8000)) == pytest.approx(8000, abs=200)


def test_the_pauses_of_an_amr_file_keep_their_length(shared, tmp_path):
    whole = min((shared / "cases/phones/c").rglob("*.amr")).read_bytes()
    comfort_noise, no_data = b"\x44" + bytes(5), b"\x7c"
    (tmp_path / "call.amr").write_bytes(whole + comfort_noise + no_data * 49 + whole[6:])
    assert len(samples_of(tmp_path / "call.amr")) == 3 * 8000


@pytest.mark.parametrize("name", ["wmav2.wma", "ac3.ac3", "aac.flv", "aac.ts", "mp2.mpg", "libmp3lame.wav", "alac.caf"])
def test_other_containers_give_the_signal_and_cuts_in_the_right_place(tmp_path, name):
    rate = 32000
    signal = chirp(4, rate)
    encode(tmp_path / name, signal, rate, name.partition(".")[0])
    whole = samples_of(tmp_path / name)
    assert abs(len(whole) - len(signal)) < 0.15 * rate
    assert correlate(whole, signal).max() / np.linalg.norm(whole) / np.linalg.norm(signal) > 0.95
    piece = open_sound(tmp_path / name).pieces[0]._replace(start=2 * rate + 7, stop=3 * rate)
    cut = read_samples(Recording((piece,)), rate)
    assert correlate(whole, cut, "valid").argmax() == pytest.approx(piece.start, abs=rate // 1000)


@pytest.mark.parametrize("name", ["libmp3lame.mp3", "libmp3lame.wav", "aac.aac", "wavpack.wv"])
@pytest.mark.parametrize("ending", [bytes(700), bytes(50_000), b"TAG" + b"x" * 125], ids=["700", "50000", "tag"])
def test_what_follows_the_audio_is_ignored(tmp_path, name, ending):
    path = tmp_path / name
    encode(path, chirp(3, 16000), 16000, path.stem)
    whole = samples_of(path)
    path.write_bytes(path.read_bytes() + ending)
    np.testing.assert_array_equal(samples_of(path)[: len(whole)], whole)
    assert open_sound(path).seconds < 3.25


def test_joined_mp3_files_are_read_and_a_wiped_stretch_is_reported(tmp_path):
    path = tmp_path / "x.mp3"
    encode(path, chirp(6, 16000), 16000, "libmp3lame")
    data = path.read_bytes()
    path.write_bytes(data * 2)
    assert len(samples_of(path)) / 16000 == pytest.approx(12, abs=0.2)
    for start, stop in ((20_000, 22_000), (20_000, len(data))):
        path.write_bytes(data[:start] + bytes(stop - start) + data[stop:])
        with pytest.raises(InputError, match="is truncated"):
            samples_of(path)


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems allow no such names.")
@pytest.mark.parametrize("name", ["pcm_s16le.wav", "libmp3lame.mp3", "aac.m4a"])
def test_a_name_and_tags_in_latin_1_are_read(tmp_path, name):
    encode(tmp_path / name, chirp(1, 16000), 16000, name.partition(".")[0])
    path = tmp_path / os.fsdecode(b"Jos\xe9 " + name.encode())
    path.write_bytes((tmp_path / name).read_bytes().replace(b"TITLE", b"Jos\xe9!"))
    np.testing.assert_array_equal(samples_of(path), samples_of(tmp_path / name))


def test_an_mp3_without_a_length_is_read_to_its_end(tmp_path):
    loud_then_quiet = np.r_[np.random.default_rng(0).uniform(-0.5, 0.5, 8000), chirp(5, 16000) / 100]
    soundfile.write(tmp_path / "with.mp3", loud_then_quiet, 16000, bitrate_mode="VARIABLE", compression_level=0.5)
    with av.open(str(tmp_path / "with.mp3")) as source:
        (tmp_path / "bare.mp3").write_bytes(b"".join(bytes(packet) for packet in source.demux()))
    assert len(samples_of(tmp_path / "bare.mp3")) >= len(loud_then_quiet)


def test_shortened_pcm_gives_its_samples_and_shortened_mu_law_names_sph2pipe(tmp_path):
    def rice(value, bits):
        return "0" * (value >> bits) + "1" + (format(value % (1 << bits), f"0{bits}b") if bits else "")

    def number(value):
        return rice(value.bit_length(), 2) + rice(value, value.bit_length())

    samples = np.random.default_rng(0).integers(-3000, 3000, 2048)
    # Version 2: signed little-endian 16 bits, one channel, blocks of 256, no prediction, no running mean.
    bits = "".join(map(number, (5, 1, 256, 0, 0, 0)))
    for block in samples.reshape(-1, 256).tolist():
        bits += rice(0, 2) + rice(10, 3) + "".join(rice(2 * x if x >= 0 else -2 * x - 1, 11) for x in block)
    bits += rice(4, 2)
    bits += "0" * (-len(bits) % 32)
    body = b"ajkg\x02" + int(bits, 2).to_bytes(len(bits) // 8, "big")
    sphere(tmp_path / "pcm.sph", "pcm,embedded-shorten-v2.00", len(samples), body)
    np.testing.assert_array_equal(samples_of(tmp_path / "pcm.sph") * 32768, samples)
    sphere(tmp_path / "ulaw.sph", "ulaw,embedded-shorten-v2.00", len(samples), body, sample_bytes=1)
    with pytest.raises(InputError, match=r"ulaw\.sph is compressed SPHERE.*sph2pipe"):
        open_sound(tmp_path / "ulaw.sph")


@pytest.mark.parametrize(
    "name",
    [
        *("x.wav", "x.rf64", "x.aiff", "x.au", "x.flac", "x.nist", "x.ogg", "x.mp3"),
        *("libopus.webm", "libmp3lame.wav", "libmp3lame.avi", "wmav2.wma", "wavpack.wv", "aac.flv"),
    ],
)
def test_half_a_file_is_called_truncated(tmp_path, noise, name):
    path = tmp_path / name
    if path.stem != "x":
        encode(path, chirp(6, 48000), 48000, path.stem)
    else:
        noise(path, seconds=6)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=f"{name} is truncated"):
        open_sound(path)


def test_a_wav_written_to_a_pipe_is_not_called_truncated(tmp_path, noise):
    samples = noise(tmp_path / "x.wav")
    data = bytearray((tmp_path / "x.wav").read_bytes())
    for size in (0xFFFFFFFF, 0x7FFFF000):
        data[4:8] = data[40:44] = size.to_bytes(4, "little")
        (tmp_path / "x.wav").write_bytes(data)
        np.testing.assert_array_equal(samples_of(tmp_path / "x.wav"), samples[:, 0])


def test_other_faults_are_named(tmp_path, noise):
    noise(tmp_path / "slow.wav", rate=4000)
    soundfile.write(tmp_path / "nan.wav", np.full(8000, np.nan), 8000, "FLOAT")
    (tmp_path / "empty.wav").touch()
    (tmp_path / "text.mp3").write_text("not audio\n" * 200)
    noise(tmp_path / "other.wav")
    (tmp_path / "list.m4a").write_text("ffconcat version 1.0\nfile other.wav\n")
    (tmp_path / "list.m3u8").write_text("#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nother.wav\n#EXT-X-ENDLIST\n")
    causes = {"slow.wav": "is sampled at 4,000 Hz", "nan.wav": "holds samples that are not numbers"}
    causes |= {
        "empty.wav": "is empty",
        "text.mp3": "is not audio",
        "list.m4a": "is not audio",
        "list.m3u8": "is not audio",
        "no.wav": "does not exist",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=f"{name} {cause}"):
            open_sound(tmp_path / name)


def test_resampling_keeps_the_signal_and_never_goes_up(tmp_path):
    soundfile.write(tmp_path / "x.wav", chirp(2, 44100), 44100)
    low = read_samples(open_sound(tmp_path / "x.wav"), 8000)
    np.testing.assert_allclose(low[200:-200], chirp(2, 8000)[200:-200], atol=1e-3)
    with pytest.raises(InputError, match="44,100 Hz and cannot be analysed at 48,000 Hz"):
        read_samples(open_sound(tmp_path / "x.wav"), 48000)


def test_an_hour_is_read_in_bounded_memory(tmp_path):
    with soundfile.SoundFile(tmp_path / "hour.wav", "w", 8000, 1, "PCM_U8") as file:
        for minute in [chirp(60, 8000)] * 60:
            file.write(minute)
    tracemalloc.start()
    count = sum(len(block) for block in open_sound(tmp_path / "hour.wav").blocks(8000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 3600 * 8000
    assert peak < count * 4 / 10


def test_a_key_follows_the_audio_and_not_its_name_or_the_process(tmp_path, noise):
    noise(tmp_path / "a.wav")
    sound = open_sound(tmp_path / "a.wav")
    (tmp_path / "b.wav").write_bytes((tmp_path / "a.wav").read_bytes())
    code = "import sys, spkbench.corpus as c; print(c.open_sound(sys.argv[1]).key)"
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path / "b.wav"], text=True).strip() == sound.key
    assert pickle.loads(pickle.dumps(sound)) == sound
    noise(tmp_path / "a.wav", seconds=0.2)
    assert open_sound(tmp_path / "a.wav").key != sound.key
    with pytest.raises(InputError, match="has changed since it was loaded"):
        read_samples(sound, 16000)


def test_probes_are_remembered_until_the_file_is_replaced(tmp_path, noise, monkeypatch):
    path, cache = tmp_path / "a.wav", Cache(tmp_path / "cache")
    noise(path)
    probing.probe_files([], cache)  # settles the code's fingerprint before the patches
    opened, probe = [], probing._probe
    monkeypatch.setattr(probing, "_probe", lambda name: opened.append(name) or probe(name))
    monkeypatch.setattr(probing, "_SETTLED_NANOSECONDS", -1)
    first = probing.probe_files([str(path)], cache)
    assert probing.probe_files([str(path)], cache) == first
    assert len(opened) == 1
    before = path.stat()
    noise(tmp_path / "new.wav")
    os.utime(tmp_path / "new.wav", ns=(before.st_atime_ns, before.st_mtime_ns))
    (tmp_path / "new.wav").replace(path)
    assert probing.probe_files([str(path)], cache)[str(path)].digest != first[str(path)].digest


@pytest.mark.parametrize("subtype", ["VORBIS", "OPUS"])
@pytest.mark.parametrize("joiner", ["cat", "ffmpeg"])
def test_joined_ogg_files_are_read_whole(tmp_path, subtype, joiner):
    parts, joined = [tmp_path / f"{number}.ogg" for number in (1, 2, 3)], tmp_path / "joined.ogg"
    for number, part in enumerate(parts, 1):
        soundfile.write(part, 0.2 * np.sin(np.arange(32_777) * number * np.pi / 16), 16000, subtype=subtype)
    if joiner == "cat":
        joined.write_bytes(b"".join(part.read_bytes() for part in parts))
    else:
        (tmp_path / "list").write_text("".join(f"file {part.name}\n" for part in parts))
        with av.open(str(tmp_path / "list"), format="concat") as source, av.open(str(joined), "w") as target:
            stream, last = target.add_stream_from_template(source.streams[0]), -(10**9)
            for packet in filter(lambda packet: packet.size, source.demux()):
                last = packet.pts = packet.dts = max(packet.pts, last + 1)
                packet.stream = stream
                target.mux(packet)
    samples = read_samples(open_sound(joined), 16000)
    assert 0 <= len(samples) - 3 * 32_777 < 3 * 1024  # each part keeps the padding of its last block
    assert [abs(np.fft.rfft(samples[start:][:16000])).argmax() for start in (8000, 41000, 74000)] == [500, 1000, 1500]
