"""Which models are understood, the features that they get, and where they come from."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import kaldi_native_fbank
import numpy as np
import pandas as pd
import pytest
import soundfile
from sklearn.metrics.pairwise import cosine_similarity

from spkbench import Encoder, InputError, Study
from spkbench.corpus import open_sound, read_samples
from spkbench.corpus.audio.samples import Samples
from spkbench.frontend import FrontEnd
from spkbench.frontend.fbank import log_filter_banks
from spkbench.runtime.models import DEFAULT_MODEL, find_model

pytestmark = pytest.mark.onnx


def kaldi_features(samples, window, scale):
    options = kaldi_native_fbank.FbankOptions()
    options.frame_opts.dither, options.frame_opts.window_type, options.mel_opts.num_bins = 0, window, 80
    bank = kaldi_native_fbank.OnlineFbank(options)
    bank.accept_waveform(16000, (samples * scale).tolist())
    bank.input_finished()
    return np.array([bank.get_frame(frame) for frame in range(bank.num_frames_ready)])


def embedding(model, *blocks, **settings):
    return Encoder(model, **settings).prepared(FrontEnd()).transform([Samples(blocks, 16000)])[0]


@pytest.fixture(scope="module")
def samples(voices):
    """With digital silence, where the scale of the samples meets the logarithm's floor."""
    return np.concatenate([read_samples(voices.sounds[0], 16000), np.zeros(4000, np.float32)])


@pytest.fixture(scope="module")
def campplus(shared, write_model):
    return shared / "encoder" / "campplus.onnx"


def test_a_real_model_gives_the_answers_of_its_pytorch_original(campplus):
    answers = pd.read_csv(campplus.with_name("answers.csv"), index_col="path")
    sounds = [open_sound(campplus.parent / path, None) for path in answers.index]
    assert np.abs(Encoder(campplus).prepared(FrontEnd()).transform(sounds) - answers.to_numpy()).max() < 1e-4


@pytest.mark.parametrize(("window", "scale"), [("povey", 1.0), ("hamming", 32768.0)])
def test_the_filter_banks_are_kaldis(samples, window, scale):
    assert np.allclose(log_filter_banks(samples, window, scale), kaldi_features(samples, window, scale), atol=0.01)


@pytest.mark.parametrize(
    ("file", "family", "window", "scale"),
    [
        ({}, None, "hamming", 32768),
        ({"framework": "wespeaker", "normalize_samples": "0", "feature_normalize_type": ""}, None, "hamming", 32768),
        ({"framework": "3D-Speaker", "names": ("x", "embedding"), "output_dim": "24"}, None, "povey", 1),
        ({"names": ("feature", "embedding")}, "3d-speaker", "povey", 1),
    ],
)
def test_each_family_gets_its_own_features(write_model, tmp_path, samples, file, family, window, scale):
    features = kaldi_features(samples, window, scale)
    expected = np.abs((features - features.mean(axis=0)) @ write_model.projection(0)).mean(axis=0)
    path = write_model(tmp_path / "model.onnx", **file)
    assert np.allclose(embedding(path, samples, family=family), expected, rtol=1e-3)
    assert any("no metadata" in note for note in Encoder(path, family=family).prepared(FrontEnd()).notes_) == (not file)


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ({"framework": "nemo"}, "its framework is 'nemo'"),
        ({"names": ("x", "y")}, "add family="),
        ({"shape": ("B", 200, 80)}, "any frames"),
        ({"shape": ("B", "T", "bands")}, "any frames, 80"),
        ({"framework": "wespeaker", "sample_rate": "8000"}, "sample_rate = '8000'"),
        ({"framework": "wespeaker", "normalize_samples": "1"}, "normalize_samples"),
        ({"framework": "3d-speaker", "feature_normalize_type": "per_feature"}, "per_feature"),
        ({"framework": "3d-speaker", "output_dim": "192"}, "output_dim"),
    ],
)
def test_a_model_that_is_not_understood_is_refused(write_model, tmp_path, file, message):
    with pytest.raises(InputError, match=message):
        Encoder(write_model(tmp_path / "model.onnx", **file)).prepared(FrontEnd())


def test_files_that_are_no_model_are_refused(write_model, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cut.onnx").write_bytes(model.read_bytes()[:500])
    (tmp_path / "empty.onnx").touch()
    (tmp_path / "none").mkdir()
    write_model(tmp_path / "two" / "a.onnx"), write_model(tmp_path / "two" / "b.onnx")
    messages = {"cut.onnx": "no ONNX model", "empty.onnx": "no ONNX model", "none": "no ONNX file", "two": "Name one"}
    messages |= dict.fromkeys(["gone.onnx", "models/gone.onnx", "two/deeper/gone.onnx"], "Cannot read the model")
    for name, message in messages.items():
        with pytest.raises(InputError, match=message):
            Encoder(name).prepared(FrontEnd())
    with pytest.raises(InputError, match="framework = 'wespeaker'"):
        Encoder(model, family="3d-speaker").prepared(FrontEnd())
    assert Encoder(model.parent).prepared(FrontEnd()).length_ == 24


def test_a_model_cannot_read_or_write_other_files(write_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "weights.bin").write_bytes(write_model.projection(0).tobytes())
    with pytest.raises(InputError, match=r"from other files.*external_data=False"):
        Encoder(write_model(tmp_path / "reads.onnx", weights_in="weights.bin")).prepared(FrontEnd())
    monkeypatch.setenv("ORT_LOAD_CONFIG_FROM_MODEL", "1")
    config = json.dumps({"session_options": {"enable_profiling": 1}})
    Encoder(write_model(tmp_path / "writes.onnx", ort_config=config)).prepared(FrontEnd())
    assert sorted(path.name for path in tmp_path.iterdir()) == ["reads.onnx", "weights.bin", "writes.onnx"]
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"


def test_a_long_sound_is_embedded_in_pieces_and_its_silence_counts_for_nothing(model, samples):
    minute, silence = np.resize(samples, 60 * 16000), np.zeros(60 * 16000, np.float32)
    whole = np.concatenate([minute, silence, minute, silence])
    assert np.allclose(embedding(model, whole), embedding(model, minute), rtol=0.01)
    assert np.array_equal(embedding(model, whole), embedding(model, *np.array_split(whole, 7)))


@pytest.mark.long
def test_a_slice_of_emotions_scores_as_a_plain_script_does(campplus, shared, tmp_path):
    """Eight actors, enrolled on neutral speech and tested on one sentence in every emotion."""
    table = pd.read_csv(shared / "emotions" / "protocol.csv", dtype=str)
    table = table[table["speaker"].isin(table.query("role == 'test' and sex == 'f'")["speaker"].unique()[:8])]
    table = table[table["model"].str.endswith("NEU", na=False) | table["path"].str.contains("IWW")]
    table = table.assign(path=[str(shared / "emotions" / each) for each in table["path"]])
    table.to_csv(tmp_path / "slice.csv", index=False)
    result = Study(tmp_path / "slice.csv").score(f"encoder:{campplus}+cosine")

    session, vectors = Encoder(campplus).prepared(FrontEnd()).model.session, []
    for path in table["path"]:
        features = kaldi_features(soundfile.read(path, dtype="float32")[0], "povey", 1)
        vectors.append(session.run(None, {"feats": (features - features.mean(axis=0))[None]})[0][0])
    vectors, tested = pd.DataFrame(vectors, table["speaker"]), (table["role"] == "test").to_numpy()
    plain = cosine_similarity(vectors[~tested].groupby("speaker").mean(), vectors[tested])
    assert np.allclose(np.sort(result.scores), np.sort(plain.ravel()), atol=1e-4)
    assert result.eer < 0.2


def test_a_slice_of_speech_has_no_errors(campplus, shared, tmp_path):
    """Two chapters of each of four readers, in the joined segments of the standard protocol."""
    readers = [each for each in sorted((shared / "speech" / "test-clean").iterdir()) if len(list(each.iterdir())) > 1]
    for chapter in (each for reader in readers[:4] for each in sorted(reader.iterdir())[:2]):
        copy = tmp_path / chapter.relative_to(shared / "speech")
        copy.mkdir(parents=True)
        for file in sorted(chapter.glob("*.opus"))[:4]:
            shutil.copy(file, copy)
    result = Study(tmp_path).score(f"encoder:{campplus}+cosine")
    assert result.targets >= 8 and result.eer == 0


class Hub(BaseHTTPRequestHandler):
    """As much of Hugging Face as its client needs. Every repository has the default model's file."""

    def do_HEAD(self):
        self.server.requests.append(self.path)
        name, content = DEFAULT_MODEL.rpartition("/")[2], self.server.content
        if "/tree/" in self.path:
            content = json.dumps([{"type": "file", "path": name, "size": len(content), "oid": "0" * 40}]).encode()
        self.send_response(404 if "missing" in self.path else 200)
        self.send_header("X-Repo-Commit", "1" * 40)
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return content

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


def test_a_model_is_fetched_once_and_then_works_offline(model, tmp_path):
    script = (
        "import sys\n"
        "from spkbench import Encoder, InputError, Study\n"
        "from spkbench.frontend import FrontEnd\n"
        "Study().check('svm')\n"
        "assert not {'onnxruntime', 'huggingface_hub'} & set(sys.modules)\n"
        "for name in sys.argv[1:]:\n"
        "    try: print(Encoder(name).prepared(FrontEnd()).model.digest)\n"
        "    except InputError as error: print(error)"
    )
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.content, server.requests = model.read_bytes(), []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        environment |= {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_HOME": str(tmp_path)}

        def fetched(*names):
            command = [sys.executable, "-c", script, *names]
            done = subprocess.run(command, env=environment | {"NO_PROXY": "*"}, capture_output=True, text=True)
            assert not done.returncode, done.stderr
            return done.stdout.splitlines()

        first = fetched(DEFAULT_MODEL, "Owner/Model-2", "owner/missing/model.onnx")
        server.requests.clear()
        again = fetched(DEFAULT_MODEL, "Owner/Model-2")
        server.shutdown()
    assert first[:2] == again == [hashlib.sha256(model.read_bytes()).hexdigest()] * 2 and not server.requests
    assert "could not be fetched" in first[2] and "encoder:path/to/model.onnx" in first[2]


@pytest.fixture
def hub(write_model, tmp_path, monkeypatch):
    """In place of the client, a repository with two models at the revision v2, and one at any other."""
    import huggingface_hub

    def files(repository, revision=None):
        return ["README.md", "a.onnx", *(["b.onnx"] if revision == "v2" else [])]

    def download(repository, file, revision=None, local_files_only=False):
        path = tmp_path / "hub" / f"{repository}@{revision}" / file
        if local_files_only and not path.exists():
            raise FileNotFoundError(file)
        return write_model(path, seed=len(revision or ""))

    monkeypatch.setattr(huggingface_hub, "list_repo_files", files)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setenv("SPKBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "hub"


def test_one_cached_file_of_several_is_not_taken_for_the_only_one(hub):
    assert find_model("owner/models@v2/b.onnx").name == "b.onnx"
    with pytest.raises(InputError, match=r"holds a.onnx, b.onnx. Name one, as in owner/models@v2/a.onnx"):
        find_model("owner/models@v2")


def test_a_revision_can_be_named(hub):
    names = ("owner/models", "owner/models@v1", "owner/models@refs/pr/3/a.onnx")
    assert len({find_model(name).digest for name in names}) == 3
    assert {path.name for path in (hub / "owner").iterdir()} == {"models@None", "models@v1", "models@refs"}
    (chain,) = Study().chains("encoder:owner/models@v1+cosine")
    assert list(chain.models) == [find_model(names[1]).digest]


def test_a_folder_with_the_owners_name_hides_no_model_on_the_hub(hub, write_model, tmp_path):
    own = write_model(tmp_path / DEFAULT_MODEL, seed=9)
    for name in (DEFAULT_MODEL, "Wespeaker/another"):
        assert find_model(name).content.tobytes() != own.read_bytes()
    assert find_model(f"./{DEFAULT_MODEL}").content.tobytes() == own.read_bytes()
