"""Tables are written by the csv, json and openpyxl libraries, and must come back as they went in."""

import csv
import gzip
import io
import json
import unicodedata
from contextlib import suppress
from unittest.mock import patch

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spkbench.corpus.tables import read_table, sheet, text
from spkbench.corpus.tables.trials import read_enrolments, read_trials
from spkbench.corpus.vectors import read_vectors
from spkbench.errors import InputError
from spkbench.scorefiles import read_scores

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=120)
WORD = st.text("abcxyzé07/._-", min_size=1, max_size=6).map("n{}".format)
NAME = WORD | st.tuples(WORD, st.sampled_from([" ", ",", ";", '"', "|", ", "]), WORD).map("".join)
LABELS = st.sampled_from(
    [("nontarget", "target"), ("0", "1"), ("-1", "1"), ("False", "TRUE"), ("imposter", "client"), ("non", "tar")]
)
SCORE = st.floats(-1e3, 1e3).map(lambda value: round(value, 2) + 0.0001)
TEXT_FORMS = [",", ";", "\t", "|", " "]


@st.composite
def styles(draw, forms=(*TEXT_FORMS, "xlsx", "json", "jsonl")):
    switches = {name: draw(st.booleans()) for name in ("title", "gaps", "quoted", "windows", "zipped", "decomposed")}
    return switches | {"form": draw(st.sampled_from(forms)), "block": draw(st.sampled_from([400, 10**6]))}


def write(folder, header, rows, style):
    path, form = folder / ("table.xlsx" if style["form"] == "xlsx" else "table"), style["form"]
    lines = [["Results"], []] * style["title"] + [header] * bool(header)
    lines += [line for row in rows for line in [row, []][: 1 + style["gaps"]]]
    if form == "xlsx":
        book = openpyxl.Workbook()
        for line in lines:
            book.active.append(line)
        book.save(path)
        return path
    if form in TEXT_FORMS:
        file = io.StringIO()
        quoting = csv.QUOTE_ALL if style["quoted"] else csv.QUOTE_MINIMAL
        csv.writer(file, delimiter=form, quoting=quoting, lineterminator="\n").writerows(lines)
        content = file.getvalue()
    else:
        records = [dict(zip(header, row, strict=True)) for row in rows]
        content = json.dumps(records, indent=1) if form == "json" else "\n".join(map(json.dumps, records))
    content = "\ufeff" + content.replace("\n", "\r\n") if style["windows"] else content
    data = unicodedata.normalize("NFD" if style["decomposed"] else "NFC", content).encode()
    path.write_bytes(gzip.compress(data) if style["zipped"] else data)
    return path


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tables")


def cells(column):
    return column.names[column.rows].tolist()


@seeded
@given(st.lists(st.tuples(NAME, NAME | st.just("007"), NAME), min_size=1, max_size=30), styles())
def test_a_table_comes_back(folder, rows, style):
    path = write(folder, ["Path", "Speaker ID", "note"], rows, style)
    with patch.object(text, "BLOCK", style["block"]):
        table = read_table(path, {"path": ["path"], "speaker": ["speakerid"]}, ["path", "speaker"])
    assert list(zip(*table.cells.values(), strict=True)) == rows
    assert (table.taken, table.unused, table.problems) == ({"path": "Path", "speaker": "Speaker ID"}, ["note"], [])


@seeded
@given(
    st.lists(st.tuples(NAME, NAME, st.booleans(), SCORE), min_size=2, max_size=30),
    LABELS,
    st.permutations(range(4)),
    styles(),
)
def test_headed_trials_are_the_same_as_scores_as_a_key_and_as_a_list(folder, trials, labels, order, style):
    header, *rows = (
        [row[place] for place in order]
        for row in [("Model", "test_id", "label", "score"), *((m, t, labels[y], s) for m, t, y, s in trials)]
    )
    path = write(folder, header, rows, style)
    for kind in ("key", "trials", "scores"):
        with patch.object(text, "BLOCK", style["block"]):
            found = read_trials(path, kind)
        read = zip(cells(found.names["model"]), cells(found.names["test"]), found.target, strict=True)
        assert list(read) == [trial[:3] for trial in trials]
    assert found.scores[0][1] == pytest.approx([trial[3] for trial in trials], abs=1e-9)


@seeded
@given(
    st.lists(st.tuples(WORD, WORD, SCORE), min_size=2, max_size=20, unique_by=lambda trial: trial[:2]),
    LABELS,
    st.booleans(),
    styles([*TEXT_FORMS, "xlsx"]),
    st.randoms(),
)
def test_scores_meet_their_key_in_any_order(folder, trials, labels, voxceleb, style, random):
    key = [(labels[n % 2], m, t) if voxceleb else (m, t, labels[n % 2]) for n, (m, t, _) in enumerate(trials)]
    shuffled = random.sample(trials, len(trials))
    (folder / "scores").write_text("".join(f"{s} {m} {t}\n" if voxceleb else f"{m} {t} {s}\n" for m, t, s in shuffled))
    (result,) = read_scores(folder / "scores", write(folder, [], key, style))
    assert result.scores.tolist() == [score for *_, score in trials]
    assert result.trials.target.tolist() == [bool(n % 2) for n in range(len(trials))]


@seeded
@given(st.dictionaries(WORD, st.lists(WORD, min_size=1, max_size=4), min_size=2), styles([*TEXT_FORMS, "xlsx"]))
def test_enrolments_come_back(folder, models, style):
    path = write(folder, [], [[f"m{model}", *segments] for model, segments in models.items()], style)
    found, _ = read_enrolments(path, {segment for segments in models.values() for segment in segments}.__contains__)
    assert {model[1:]: segments for model, segments in found.items() if segments} == models


@seeded
@given(st.lists(NAME, min_size=2, max_size=12, unique=True), st.integers(2, 12), st.booleans(), styles())
def test_vectors_come_back(folder, ids, length, headed, style):
    values = np.random.default_rng(length).normal(size=(len(ids), length))
    header = ["id", *(f"v{n}" for n in range(length))] * (headed or "json" in style["form"])
    path = write(folder, header, [[name, *row] for name, row in zip(ids, values.tolist(), strict=True)], style)
    found = read_vectors(path)
    assert found.ids == ids
    np.testing.assert_allclose(found.values, values, rtol=1e-6)


PIECES = ["a", "b", "1", "0.5", "", " ", "#", "# c", '"a"', '"a', 'b"', '""', '"a b"', '"a,b"', "é", "\xa0", "\t"]


@settings(seeded, max_examples=600)
@given(
    st.lists(st.lists(st.sampled_from(PIECES[:4] * 4 + PIECES), min_size=2, max_size=3), min_size=1, max_size=3),
    st.sampled_from(TEXT_FORMS),
    st.sampled_from([[], ["a", "b"]]),
    st.sampled_from([[], [1]]),
)
def test_the_quick_way_agrees_with_the_careful_one(folder, rows, separator, header, numeric):
    def read():
        block = "".join(separator.join(row) + "\n" for row in rows)
        with suppress(InputError):
            lines, numbers, columns = sheet.Sheet(folder, separator, block).read(
                1, header, 2, numeric, [0, 1][: 2 - len(numeric)]
            )
            return lines.tolist(), str(numbers.tolist()), [*map(cells, columns.values())]

    quick = read()
    with patch.object(sheet.Sheet, "_tidy_cells", return_value=None):
        assert quick == read()


WORDS = ["model", "test", "score", "label", "speaker", "id", "v0", "v1", "target", "non", "1", "0", "0.5", "1,5", "nan"]
MARKS = [*TEXT_FORMS, "\n", "\n", "\n", '"', "#", "a", "{", "}", '{"', '":', "[", "]", "\r"]


@settings(seeded, max_examples=400)
@given(st.lists(st.tuples(st.sampled_from(["", *WORDS]), st.sampled_from(MARKS)).map("".join), max_size=14))
def test_any_text_is_read_or_refused_by_name(folder, pieces):
    (path := folder / "junk.txt").write_text("".join(pieces))
    readers = [read_scores, read_vectors, lambda path: read_table(path, {"id": ["id"]}, ["id"])]
    readers += [lambda path, kind=kind: read_trials(path, kind) for kind in ("key", "trials", "list")]
    for read in (*readers, lambda path: read_enrolments(path, "a".__eq__)):
        try:
            read(path)
        except InputError as error:
            assert "junk.txt" in str(error)
