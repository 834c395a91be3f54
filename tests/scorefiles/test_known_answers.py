import pytest

# Targets, non-targets, EER, hull EER, minDCF at priors 0.01 and 0.05 with unit costs, Cllr, minCllr.
KNOWN = {
    "evalita2009/ru.2009.table.gz": (15252, 9600, 0.077708, 0.077385, 0.677719, 0.415335, 0.289853, 0.271323),
    "bob-measure/linsep.txt": (50, 50, 0, 0, 0, 0, 1.209794, 0),
    "bob-measure/nonsep.txt": (50, 50, 0.116667, 0.116364, 0.48, 0.48, 3.618335, 0.403062),
    "bob-measure/dev-1.txt": (451, 495, 0.062084, 0.061579, 0.946785, 0.860163, 0.735468, 0.318285),
    "bob-measure/dev-2.txt": (446, 501, 0.045908, 0.044905, 0.970852, 0.890385, 0.726702, 0.232049),
    "bob-measure/test-1.txt": (473, 479, 0.061311, 0.060082, 0.987315, 0.858254, 0.729311, 0.302904),
    "bob-measure/test-2.txt": (471, 480, 0.063694, 0.060166, 0.932059, 0.661837, 0.725235, 0.265360),
    "bob-bio-base/dev-?col.txt": (390, 520, 0.067308, 0.063428, 0.466667, 0.364103, 0.923945, 0.232175),
    "bob-bio-base/test-?col.txt": (390, 520, 0.043590, 0.042657, 0.138462, 0.138462, 0.905852, 0.158873),
    "bob-bio-base/scores-nonorm-*": (100, 1900, 0.84, 0.5, 1, 1, 3870.787928, 1),
    "bob-bio-base/scores-ztnorm-dev": (100, 1900, 0.91, 0.5, 1, 1, 2.057140, 1),
    "pyeer/exp1_true.txt": (2793, 4950, 0.080917, 0.080392, 0.319012, 0.290716, 0.876519, 0.273504),
    "pyeer/exp2_true.txt": (180, 3619, 0.044444, 0.040087, 0.194444, 0.169473, 0.820546, 0.131247),
    "pyeer/exp3_true.txt": (2786, 66633, 0.117023, 0.116138, 0.260980, 0.229721, 14.380806, 0.341782),
}


@pytest.mark.parametrize("pattern", KNOWN)
def test_reference_sets(score, reference, pattern):
    paths = list((reference / "scores").glob(pattern))
    assert paths
    for path in paths:
        files = [path]
        if "pyeer" in pattern:
            files = ["--targets", path, "--nontargets", path.with_name(path.name.replace("true", "false"))]
        rare, common = (score.json(*files, "--skip-missing", "--c-miss", 1, "--p-target", p) for p in (0.01, 0.05))
        found = [rare["targets"], rare["nontargets"], rare["eer_percent"] / 100, rare["rocch_eer_percent"] / 100]
        found += [rare["min_dcf"], common["min_dcf"], rare["cllr"], rare["min_cllr"]]
        assert found == pytest.approx(KNOWN[pattern], abs=1e-6)


@pytest.mark.parametrize(
    ("prior", "actual", "least"),
    [(0.01, 0.035877871754524, 0.034593062385261), (0.5, 0.230949424665618, 0.218430246852872)],
)
def test_published_unnormalised_costs(score, reference, prior, actual, least):
    answer = score.json(reference / "scores/evalita2009/ru.2009.table.gz", "--p-target", prior)
    assert (answer["actual_dcf_unnormalised"], answer["min_dcf_unnormalised"]) == pytest.approx(
        (actual, least), abs=1e-12
    )


@pytest.mark.parametrize(("prior", "cost"), [(0.01, "0.677719"), (0.05, "0.415335")])
def test_a_cost_is_printed_with_its_prior(score, reference, prior, cost):
    text = score.run(reference / "scores/evalita2009/ru.2009.table.gz", "--p-target", prior, "--c-miss", 1).stdout
    assert cost in text and f"Ptarget {prior}, Cmiss 1, Cfa 1" in text


def test_each_eer_has_its_own_name(score):
    files = ("--targets", "t", "--nontargets", "n")
    answer = score.json(*files, t="0.9\n0.8\n0.3\n", n="0.7\n0.2\n0.1\n0")
    assert (answer["eer_percent"], answer["rocch_eer_percent"]) == pytest.approx((25, 100 / 7))
    heading, row = score.run(*files).stdout.splitlines()[:2]
    for name, value in (("EER %", "25.0000"), ("Convex-hull EER %", "14.2857")):
        assert row[: heading.index(name) + len(name)].endswith(value)


@pytest.mark.parametrize("labels", ["1100", "0011", "1010", "0110"])
def test_ties_are_never_split(score, labels):
    answer = score.json("s", s="label score\n" + "".join(f"{label} 1\n" for label in labels))
    assert (answer["eer_percent"], answer["min_dcf"]) == (50, 1)


def test_nan_scores_are_never_dropped_silently(score, reference):
    path = reference / "scores/bob-measure/dev-1.txt"
    assert "54 of 1,000 trials (28 target, 26 non-target)" in score.error(path)
    assert "54 of 1,000" in score.run(path, "--skip-missing").stdout


def test_distances_keep_their_true_eer_and_are_pointed_out(score, reference):
    text = score.run(reference / "scores/bob-bio-base/scores-nonorm-dev").stdout
    assert "84.00" in text and "look like distances" in text
