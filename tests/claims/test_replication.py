from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm

from spkbench import InputError, Study
from spkbench.claims import CLAIMS, ClaimVerdict, Replication, exhibits, published
from spkbench.claims.designs import DESIGNS, Scale
from spkbench.corpus.simulated import simulate
from spkbench.figures import for_paper
from spkbench.reduce import GIB


def small_study(background):
    return Study(simulate(background_speakers=background, evaluation_speakers=8, segment_seconds=3, takes=1))


@pytest.fixture(scope="module")
def papers():
    return Replication(small_study(12), components=8, cepstra=4, k=5)


def test_the_designs_have_the_published_sizes():
    printed = published()
    for name, make in DESIGNS.items():
        design = make(Scale(), 500)
        assert list(design.systems) == printed.loc[name].index.tolist()
        for method, system in design.systems.items():
            G = int(system.split(":")[1].split(",")[0].split("+")[0]) if ":" in system else design.components
            sizes = printed.loc[(name, method), ["components", "features", "dimension"]].tolist()
            assert sizes == [design.components, 2 * design.cepstra, 2 * design.cepstra * G]


def test_the_published_figures_are_in_the_papers(shared):
    topology = (shared / "papers" / "topological-representation.txt").read_text(encoding="utf-8")
    bottleneck = (shared / "papers" / "gaussian-information-bottleneck.txt").read_text(encoding="utf-8")
    tables = dict(zip(("best", "small"), bottleneck.split("Table 2 Low"), strict=True))
    for (name, method), row in published().iterrows():
        if name in tables:
            assert f"{method}\t{row.eer_percent:.1f}" in tables[name]
        else:
            assert f"{row.eer_percent:.2f}% E" in topology
            assert f"{row.dcf_times_100:.2f}% DCF" in topology


def test_real_speech_gets_the_papers_sizes_and_a_cap_is_said(voices):
    papers = Replication(Study(replace(voices, simulated=False)))
    assert (papers.scale, papers.marks) == (Scale(128, 25, 12), [])
    design = DESIGNS["best"](papers.scale, 79)
    assert [system.split("+")[0] for system in design.systems.values()] == ["distance", "pca:110", "lda:79", "gib:79"]
    assert "capped at 79" in design.notes[0]
    assert not DESIGNS["small"](papers.scale, 79).notes


@pytest.mark.parametrize("name", DESIGNS)
def test_controls_are_as_long_as_the_papers_method_and_only_the_papers_way_is_transductive(papers, name):
    outcome = papers.outcome(name, controls=True)
    assert not outcome.refused
    proposed = outcome.results[outcome.design.proposed]
    for control in outcome.design.controls:
        rival = outcome.results["PCA"] if control == "Whitened PCA" and "PCA" in outcome.results else proposed
        assert outcome.results[control].dimension == rival.dimension
        assert outcome.results[control].transductive == ("all segments" in control)
    assert proposed.transductive == (name in ("isomap", "laplacian"))
    figure, table = exhibits.controls(papers, name)
    drawn = {trace.name: trace.x[0] for trace in figure.data}
    expected = outcome.results["Random projection"].eer - outcome.results["Baseline"].eer
    assert drawn["Random projection"] == pytest.approx(100 * expected)
    assert "simulated" in table.title


def test_an_experiments_figure_keeps_its_marks_in_print(papers):
    title = for_paper(exhibits.experiment(papers, "small")).layout.title.text
    assert title.replace("<br>", "").endswith("(simulated, not the papers' sizes)")


def test_the_evidence_is_what_a_plain_comparison_gives(papers):
    study = papers.study.variant(components=32, cepstra=4)
    difference = study.compare("svm", "isomap:8,k=5,transductive+svm").difference(1, 0)
    (evidence,) = papers.finding("isomap").evidence
    assert (evidence.value, evidence.low, evidence.high) == pytest.approx(100 * np.array(difference))
    assert evidence.below == pytest.approx(20 * study.score("svm").eer)


def test_seeds_and_folds_bring_in_every_speaker(papers):
    folded = Replication(papers.study, components=8, cepstra=4, k=5, seeds=2, cross_validate=2)
    finding = folded.finding("small")
    plain = papers.study.compare("pca:2+distance+zt", "lda:2+distance+zt", seeds=2, cross_validate=2)
    assert finding.evidence[0].high == pytest.approx(100 * plain.difference(1, 0).high)
    assert (len(folded.information.segments), folded.rank) == (20, 9)
    said = " ".join(exhibits.plan(folded).notes + exhibits.verdict(folded, "small").notes)
    assert "20 speakers were evaluated in 2 folds" in said and "Try three" in said and "would settle" not in said
    assert papers.finding("small").speakers == 8
    assert (folded.telephone.seeds, folded.telephone.cross_validate) == (2, 2)


def test_the_telephone_control_hears_another_band(papers):
    assert papers.telephone.study.frontend.band_hz == (300, 3400)
    wide, narrow = (each.outcome("laplacian").results["PCA"].scores for each in (papers, papers.telephone))
    assert not np.allclose(wide, narrow, atol=0.01)
    table = exhibits.verdicts(papers).frame
    claims = table[table["Claim"].str.startswith(tuple(CLAIMS.values()))]
    assert claims["Telephone band"].tolist() == [papers.telephone.finding(claim).verdict for claim in CLAIMS]
    (row,) = table[table["Claim"].str.endswith("Laplacian − PCA")].to_dict("records")
    assert row["The paper"] == "-0.58"  # 7.95 against 8.53
    assert row["Whole band"].startswith(f"{papers.finding('laplacian').evidence[0].value:+.2f}")


def test_held_out_information_matches_a_plain_computation(papers):
    (experiment,), (vectors,) = papers.study.experiments(), papers.study.vectors()
    background = len(experiment.speakers)
    speakers, bits = experiment.table["speaker"].to_numpy(str)[background:], 0
    for block in vectors.blocks():
        gib = GIB(1).fit(block[:background], experiment.speakers)
        t, within = (block[background:] - gib.mean_) @ gib.directions_, gib.eigenvalues_
        for row, speaker in enumerate(speakers):  # each has two other sessions, of one segment
            variance = 1 / (1 / (1 - within) + 2 / within)
            mean = variance * (t[speakers == speaker].sum(axis=0) - t[row]) / within
            bits += (norm.logpdf(t[row], mean, np.sqrt(variance + within)) - norm.logpdf(t[row])) / np.log(2)
    assert papers.information.held_out == pytest.approx(np.cumsum(bits) / len(speakers), abs=0.01)


def test_what_a_corpus_cannot_support_is_undecided_with_its_reason():
    papers = Replication(small_study(4), components=16, cepstra=4, k=40)
    assert "the largest k is 35" in papers.finding("isomap").obstacles[0]
    assert papers.finding("isomap").verdict is papers.finding("information").verdict is ClaimVerdict.CANNOT_TELL
    assert papers.outcome("small").results["PCA"].dimension == 26 * 3
    assert "capped at 3" in repr(exhibits.verdict(papers, "supervised"))
    assert papers.finding("equal").marks == ("G capped", "only 8 speakers")
    for name in DESIGNS:
        assert all([*exhibits.experiment(papers, name), *exhibits.controls(papers, name)])
    assert "cannot run" in repr([*exhibits.experiment(papers, "isomap")][-1]).replace("\N{NO-BREAK SPACE}", " ")


@pytest.mark.parametrize("setting", [{"margin": 20}, {"components": 2}, {"k": "twelve"}, {"cepstra": 99}, {"seeds": 0}])
def test_a_wrong_setting_is_refused_at_once(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        Replication(Study(), **setting)
