"""Single steps against the peers: real speech, one thread each, processor time."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import soundfile
from scipy.spatial.distance import pdist

from benchmarks import peers
from benchmarks.measure import Findings, Target, agreed, best_time, profile, relative
from benchmarks.speech import frames, standard_study
from spkbench.corpus.audio.sound import read_samples
from spkbench.frontend import detect_speech, warp
from spkbench.gmm import GMM, accumulate, em_steps, maximise, shuffled_shards, train_ubm
from spkbench.metrics import Roc
from spkbench.reduce import Isomap
from spkbench.scoring import SVM
from spkbench.scoring.svm import project_onto_hull


def _against(work: str, ours: Callable[[], object], seconds: float, theirs: dict[str, float], bound: float) -> Target:
    fastest = min(theirs, key=theirs.__getitem__)
    against = fastest + f", the fastest of {len(theirs)}" * (len(theirs) > 1)
    return Target(work, against, float(theirs[fastest] / seconds), bound).explained(partial(profile, ours))


def em(speech: Path, scratch: Path) -> Findings:
    square = np.random.default_rng(0).random((2, 1536, 1536), np.float32)
    products_a_second = 1536**3 / best_time(lambda: square[0] @ square[1], 20)[0]
    findings = Findings()
    for components, cepstra, count in [(128, 13, 200_000), (512, 25, 80_000)]:
        data = frames(speech, "background", count, cepstra=cepstra, every=8)
        *_, start = islice(em_steps(shuffled_shards(data), components), 20)
        iterate = partial(_iterate, start, data)
        seconds, fitted = best_time(iterate, 15)
        answers = {
            "SIDEKIT": peers.python("sidekit_em", scratch, frames=data, **vars(start)),
            "Kaldi": _kaldi_em(start, data, scratch),
            "scikit-learn": peers.python("sklearn_em", scratch, frames=data, **vars(start)),
        }
        times = {name: answer["seconds"] for name, answer in answers.items()}
        size = f"C = {components}, D = {2 * cepstra}"
        findings.targets.append(_against(f"One EM iteration, {size}", iterate, seconds, times, 5))
        limit = products_a_second / (2 * components * (1 + 4 * cepstra))
        worst = max(relative(answer["means"], fitted.means) for answer in answers.values())
        findings.rows.append(
            {"Thousand frames a second": size}
            | {name: f"{len(data) / each / 1e3:,.0f}" for name, each in {"spkbench": seconds, **times}.items()}
            | {"Matrix-product limit": f"{limit / 1e3:,.0f}", "Share of it": f"{len(data) / seconds / limit:.0%}"}
            | {"New means differ by": agreed("The new means", worst, 1e-3)}
        )
    return findings


def _iterate(start: GMM, data: np.ndarray) -> GMM:
    return maximise(start, accumulate(start, data))


def _kaldi_em(start: GMM, data: np.ndarray, scratch: Path) -> dict[str, np.ndarray | float]:
    model, sums, fitted = scratch / "start.txt", scratch / "sums", scratch / "fitted.txt"
    peers.write_mixture(model, start)

    def expect(rows: np.ndarray) -> float:
        archive = peers.write_archive(scratch / "frames.ark", rows)
        return min(peers.kaldi("gmm-global-acc-stats", model, archive, sums) for _ in range(3))

    starting_up = expect(data[:1])
    seconds = expect(data) - starting_up
    peers.kaldi("gmm-global-est", "--binary=false", "--min-gaussian-occupancy=0", model, sums, fitted)
    return {"seconds": seconds, "means": peers.read_mixture(fitted).means}


def ubm(speech: Path, scratch: Path) -> Findings:
    data, held_out = frames(speech, "background", 512_000), frames(speech, "evaluation", 50_000, every=4)

    def likelihood(gmm: GMM) -> float:
        return accumulate(gmm, held_out.astype(np.float64)).log_likelihood / len(held_out)

    def train() -> GMM:
        return train_ubm(shuffled_shards(data), 128)

    seconds, ours = best_time(train, 3)
    answer = peers.python("sklearn_ubm", scratch, frames=data, components=128, held_out=held_out, goal=likelihood(ours))
    recipe = ["--num-gauss=128", "--num-gauss-init=64", "--num-iters=20", f"--num-frames={len(data)}"]
    archive, model = peers.write_archive(scratch / "frames.ark", data), scratch / "ubm.txt"
    kaldi = peers.kaldi("gmm-global-init-from-feats", *recipe, "--num-threads=1", "--binary=false", archive, model)
    times = {"Kaldi": kaldi, "scikit-learn": float(answer["seconds"])}
    models = [ours, peers.read_mixture(model), GMM(*(answer[name].astype(float) for name in vars(ours)))]
    likelihoods = [likelihood(gmm) for gmm in models]
    agreed("The best peer's held-out log-likelihood and ours", max(likelihoods) - likelihoods[0], 0.01)
    rows = [
        {f"C = 128, {len(data):,} frames": name, "Seconds": f"{each:.2f}", "Held-out log-likelihood": f"{value:.3f}"}
        for (name, each), value in zip({"spkbench": seconds, **times}.items(), likelihoods, strict=True)
    ]
    return Findings([_against("A UBM of equal held-out likelihood", train, seconds, times, 8)], rows)


def mfcc(speech: Path, scratch: Path) -> Findings:
    """From 16-bit WAV files to cepstra on disk."""
    study = standard_study(speech)
    # The band's edges are put on bins of the spectrum. Between bins, Kaldi rounds otherwise than HTK and spkbench.
    settings, sounds = replace(study.frontend.mel_cepstrum, low_hz=31.25, high_hz=7593.75), study.corpus.sounds[::15]
    paths = [scratch / f"{number}.wav" for number in range(len(sounds))]
    for path, sound in zip(paths, sounds, strict=True):
        soundfile.write(path, read_samples(sound, settings.rate), settings.rate, "PCM_16")
    (scratch / "wav.scp").write_text("".join(f"{path.stem} {path}\n" for path in paths))

    def analyse() -> np.ndarray:
        cepstra = [settings([soundfile.read(path, dtype="int16")[0] * np.float32(2**-15)])[0] for path in paths]
        np.save(scratch / "cepstra.npy", joined := np.vstack(cepstra))
        return joined

    options = [
        *["--htk-compat", "--dither=0", "--remove-dc-offset=true", "--use-energy=false", "--window-type=hamming"],
        *[f"--num-mel-bins={settings.filters}", f"--low-freq={settings.low_hz}", f"--high-freq={settings.high_hz}"],
    ]
    files = f"scp:{scratch / 'wav.scp'}", f"ark:{scratch / 'cepstra.ark'}"
    seconds, ours = best_time(analyse)
    kaldi = min(peers.kaldi("compute-mfcc-feats", *options, *files) for _ in range(3))
    # Only speech is compared: in digital silence the two floor their logarithms at different values.
    spoken = np.concatenate([detect_speech(settings([soundfile.read(path, dtype="float32")[0]])[1]) for path in paths])
    difference = relative(peers.read_archive(scratch / "cepstra.ark")[spoken], ours[spoken])
    duration = len(ours) * settings.step / settings.rate
    row = _pair("MFCC, times real time", duration / seconds, "Kaldi", duration / kaldi, ",.0f")
    row["Answers differ by"] = agreed("The cepstra", difference, 1e-3)
    return Findings([_against("MFCC", analyse, seconds, {"Kaldi": kaldi}, 1.5)], [row])


def warping(speech: Path, scratch: Path) -> Findings:
    study = standard_study(speech)
    frontend = study.frontend
    analyses = [frontend.analyse(sound.blocks(frontend.rate)) for sound in study.corpus.sounds[::150]]
    segments = [analysis.cepstra[analysis.speech] for analysis in analyses]

    def warp_all() -> list[np.ndarray]:
        return [warp(segment) for segment in segments]

    seconds, ours = best_time(warp_all, 20)
    data, starts = np.vstack(segments), np.cumsum([len(segment) for segment in segments[:-1]])
    theirs = peers.python("sidekit_warp", scratch, frames=data, starts=starts)
    thousands = len(data) / 1e3
    row = _pair(
        "Warping, thousand frames a second", thousands / seconds, "SIDEKIT", thousands / theirs["seconds"], ",.0f"
    )
    row["Answers differ by"] = agreed("The warped frames", relative(theirs["warped"], np.vstack(ours)), 1e-3)
    return Findings([_against("Feature warping", warp_all, seconds, {"SIDEKIT": theirs["seconds"]}, 80)], [row])


def isomap(speech: Path, scratch: Path) -> Findings:
    block = standard_study(speech).vectors()[0].blocks()[0].astype(np.float64)
    embed = partial(Isomap(64, k=12, placement="paths").fit_transform, block)
    seconds, ours = best_time(embed)
    theirs = peers.python("sklearn_isomap", scratch, block=block, k=12, kept=64)
    row = _pair("Isomap of one block, seconds", seconds, "scikit-learn", theirs["seconds"], ".3f")
    row["Answers differ by"] = agreed("The distances", relative(pdist(theirs["embedding"]), pdist(ours)), 1e-6)
    work = f"Isomap of one block, N = {len(block):,}, C = 128, G = 64"
    return Findings([_against(work, embed, seconds, {"scikit-learn": theirs["seconds"]}, 2)], [row])


def svm(speech: Path, scratch: Path) -> Findings:
    study = standard_study(speech)
    (vectors,), (experiment,) = study.vectors(), study.experiments()
    count, trials = len(experiment.speakers), experiment.trials
    scorer, tested = SVM().fit(vectors[:count], experiment.speakers), vectors[count:]
    impostors, targets = np.split(vectors.values.astype(np.float64), [count])
    gram = impostors @ impostors.T
    train = partial(project_onto_hull, gram / np.diag(gram).mean(), targets @ impostors.T / np.diag(gram).mean())
    training, _ = best_time(train)
    seconds, ours = best_time(lambda: scorer.score_all(scorer.enrol(tested), tested))
    theirs = peers.python("sklearn_svms", scratch, impostors=impostors, targets=targets, cost=scorer.cost)

    pairs = experiment.model_rows[trials.model_rows] - count, experiment.test_rows[trials.test_rows] - count
    eers = [100 * Roc.from_scores(scores[pairs], trials.target).eer for scores in (ours, theirs["scores"])]
    agreed("The EERs", eers[0] - eers[1], 0.05)
    alone = _pair(f"{len(targets)} SVMs from the kernel, seconds", training, "SVC", theirs["training"], ".3f")
    whole = _pair("The same from vectors to scores, seconds", seconds, "SVC", theirs["seconds"], ".3f")
    alone["Answers differ by"] = f"EER {eers[0]:.2f} % and {eers[1]:.2f} %"
    whole["Answers differ by"] = agreed("The scores", relative(theirs["scores"], ours), 0.01)
    work = f"{len(targets)} SVMs on a precomputed kernel"
    return Findings([_against(work, train, training, {"scikit-learn's SVC": theirs["training"]}, 5)], [alone, whole])


def _pair(work: str, ours: float, peer: str, theirs: float, form: str) -> dict[str, str]:
    return {"Work": work, "spkbench": format(ours, form), "Peer": f"{theirs:{form}} ({peer})"}
