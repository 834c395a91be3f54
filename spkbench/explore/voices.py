"""Record or upload voices, follow one to its supervector, and compare them. The notebook "Supervectors" uses this."""

import tempfile
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import anywidget
import ipywidgets as widgets
import numpy as np
import traitlets

from spkbench.analysis.speech import MOST_SECONDS, feature_names
from spkbench.analysis.voices import Voice, distances_between_halves, supervectors_of
from spkbench.errors import InputError
from spkbench.explore import cells
from spkbench.explore.audio import Clip
from spkbench.explore.explorer import Explorer, choice
from spkbench.explore.panel import Panel, connection
from spkbench.figures import mixtures, speech
from spkbench.figures.panels import Spec
from spkbench.frontend import FRAMES_PER_SECOND
from spkbench.gmm import RELEVANCE, accumulate, adapt_means
from spkbench.study import Study

MOST_VOICES = 12
_SHOWN = slice(0, 8 * FRAMES_PER_SECOND)
_ENOUGH_SECONDS = 10
Paths = str | Path | Sequence[str | Path]


class Voices(traitlets.HasTraits):
    """The reader's own recordings, which are held in the kernel's memory and nowhere else.

    Parameters
    ----------
    study : Study
        It lends its front end and its UBM. The recordings train nothing.
    recordings : path, list of paths, or dict from a person's name to either, optional
        Audio files to start with. Without a person's name, the file's stands for it.
    keep : bool
        Whether `show` may save their clip, figures and names in the notebook.

    Examples
    --------
    >>> voices = Voices(study)  # or Voices(study, {"Ann": ["monday.wav", "friday.wav"], "Bo": "bo.m4a"})
    """

    named = traitlets.Dict()  # each `Voice` by its name

    def __init__(self, study: Study, recordings: Paths | Mapping[str, Paths] | None = None, keep: bool = False) -> None:
        if not isinstance(keep, bool):
            raise InputError(f"keep is {keep!r}; it must be True or False.")
        self.study, self.keep = study, keep
        self.marks = ["background borrowed from " + ("simulated voices" if study.corpus.simulated else "the corpus")]
        self.replaced = cells.this_run()
        self.replaced.add_done_callback(lambda _: self.forget())
        self._takes = Counter[str]()  # never lowered, so that a name is never given to two recordings
        for person, paths in recordings.items() if isinstance(recordings, Mapping) else [("", recordings or ())]:
            for path in paths if isinstance(paths, list | tuple) else [paths]:
                self.add(Path(str(path)), str(person) or Path(str(path)).stem)

    def add(self, path: Path, person: str) -> str:
        """Gives the recording's name, which is the person's with a number."""
        if len(self.named) == MOST_VOICES:
            raise InputError(f"There is room for {MOST_VOICES} recordings here. For more, see notebook 5.")
        person = next((known for known in self._takes if known.casefold() == person.casefold()), person)
        voice = Voice.read(path, person, self.study.frontend)
        for name, other in self.named.items():
            if np.array_equal(other.excerpt.samples, voice.excerpt.samples):
                raise InputError(f"{path} is already here, as {name}.")
        self._takes[person] += 1
        name = f"{person} {self._takes[person]}"
        self.named = {**self.named, name: voice}
        return name

    def forget(self, name: str | None = None) -> None:
        """One recording, or all of them."""
        self.named = {each: voice for each, voice in self.named.items() if name not in (None, each)}


class Recorder(anywidget.AnyWidget):
    """Adds to `voices` from the microphone or the files of the machine that shows the page."""

    _esm = Path(__file__).with_name("recorder.js").read_text(encoding="utf-8")
    most_seconds = traitlets.Int(MOST_SECONDS).tag(sync=True)
    most_bytes = traitlets.Int(100_000_000).tag(sync=True)

    def __init__(self, voices: Voices) -> None:
        super().__init__(comm=connection())
        self.add_class("spk-control")
        self._voices, self._received = voices, bytearray()
        self.on_msg(self._hear)

    def _hear(self, _: Any, message: dict[str, Any], buffers: Any) -> None:
        if message["kind"] == "part":
            self._received[message["start"] :] = bytes(buffers[0])
        elif message["kind"] == "forget":
            self._voices.forget()
            self.send({"text": "The recordings are forgotten."})
        else:
            self._add(message["name"], message["person"] or Path(message["name"]).stem)

    def _add(self, file: str, person: str) -> None:
        content, self._received = self._received, bytearray()
        with tempfile.TemporaryDirectory() as folder:  # the decoders read files
            path = Path(folder, "recording")
            try:
                path.write_bytes(content)
                name = self._voices.add(path, person)
                self.send({"text": f"Added {name}, with {self._voices.named[name].seconds:.1f} s of speech."})
            except Exception as error:  # nothing else would show it
                self.send({"text": str(error).replace(str(path), file), "failed": True})


class _OfVoices(Explorer):
    """Follows the recordings as they come and go, on the page and in what the notebook saves."""

    def __init__(self, title: str, voices: Voices, **controls: widgets.ValueWidget) -> None:
        super().__init__(title, **controls)
        self.voices, self.private, self.ubm, self.revision = voices, not voices.keep, voices.study.ubm, 1
        voices.observe(self._renew, "named")

    def _renew(self, _: Any = None) -> None:
        for name in self.panels:
            self.request(name)
        self.revision += 1

    def _retire(self, _: Any) -> None:
        for panel in self.panels.values():
            panel.retire(emptied=True)  # it would keep a recording that is forgotten later


class VoiceExplorer(_OfVoices):
    """A recorder, and one recording at every step from its sound to its supervector.

    Examples
    --------
    >>> VoiceExplorer(Voices(study)).wait()
    """

    def __init__(self, voices: Voices) -> None:
        super().__init__("Your own recording", voices, name=choice("Recording", None, []))
        forget = widgets.Button(description="Forget this one").add_class("spk-control")
        forget.on_click(lambda _: voices.forget(self.controls["name"].value))
        study = voices.study
        self._features = feature_names(study.frontend.cepstra)
        self._average = study.statistics[study.corpus.rows("background")].supervectors().mean(axis=0)
        self.arrange(
            ["name", forget, self._step("clip", self._clip)],
            [self._step("sound", lambda _, voice: speech.sound_figure(voice.excerpt, _SHOWN, []))],
            [self._step("frame", self._frame), self._step("frames", self._frames)],
            [self._step("warping", self._warping)],
            [self._step("means", self._means), self._step("trust", self._trust)],
            [self._step("supervector", self._supervector)],
            built_on=voices.replaced,
        )
        self.children = [Recorder(voices), widgets.VBox(self.children)]
        self._renew()

    def _renew(self, _: Any = None) -> None:
        names, control = list(self.voices.named), self.controls["name"]
        control.options = names
        control.value = names[-1] if names else None
        self.children[1].layout.display = None if names else "none"
        super()._renew()

    def _step(self, panel: str, draw: Callable[[str, Voice], Any]) -> Panel:
        return self.add_panel(panel, lambda name: draw(name, voice) if (voice := self.voices.named.get(name)) else "")

    def _clip(self, name: str, voice: Voice) -> Clip:
        caption = ", ".join([f"{voice.seconds:.1f} s of speech", *voice.remarks])
        return Clip(voice.excerpt.samples, voice.excerpt.frontend.rate, caption)

    def _loudest(self, voice: Voice) -> int:
        return int(voice.excerpt.analysis.levels[_SHOWN].argmax())

    def _frame(self, name: str, voice: Voice) -> Spec:
        frame, cepstra = self._loudest(voice), voice.excerpt.frontend.cepstra
        return speech.envelope_figure(voice.excerpt.envelope(frame, cepstra), cepstra, frame, [])

    def _frames(self, name: str, voice: Voice) -> Spec:
        return speech.cepstra_figure(voice.excerpt.analysis.cepstra[_SHOWN], self._features, self._loudest(voice), [])

    def _warping(self, name: str, voice: Voice) -> Spec:
        own = {
            each: (other.excerpt.analysis.cepstra[other.excerpt.analysis.speech, 0], other.frames[:, 0])
            for each, other in self.voices.named.items()
            if other.person == voice.person
        }
        return speech.warping_figure({name: own[name]} | own, self._features[0], [])

    def _means(self, name: str, voice: Voice) -> Spec:
        adapted = adapt_means(self.ubm, accumulate(self.ubm, voice.frames, second_order=False))
        title = f"After {voice.seconds:.1f} s of speech"
        return mixtures.adaptation_figure(self.ubm.means, adapted, adapted, self._features, title, self.voices.marks)

    def _trust(self, name: str, voice: Voice) -> Spec:
        counts = accumulate(self.ubm, voice.frames, second_order=False).counts
        return mixtures.trust_figure(counts, RELEVANCE, self.voices.marks)

    def _supervector(self, name: str, voice: Voice) -> Spec:
        named = self.voices.named
        names = sorted(named, key=lambda each: named[each].person)
        centred = supervectors_of(self.ubm, [named[each].frames for each in names]) - self._average
        people, place = [named[each].person for each in names], names.index(name)
        return mixtures.blocks_figure(centred.transpose(0, 2, 1), people, place, 2, self._features, self.voices.marks)


class PeopleExplorer(_OfVoices):
    """The distances between the recordings' supervectors, beside that between the two halves of each.

    Examples
    --------
    >>> PeopleExplorer(Voices(study)).wait()
    """

    def __init__(self, voices: Voices) -> None:
        super().__init__("Your recordings compared", voices)
        panels = [self.add_panel("distances", self._figure), self.add_panel("nearest", self._nearest)]
        self.arrange(panels, built_on=voices.replaced)

    def _figure(self) -> Spec | str:
        if len(named := self.voices.named) < 2:
            return "Add two or more recordings above, and their distances appear here."
        distances = distances_between_halves(self.ubm, list(named.values()))
        return mixtures.distances_figure(distances, list(named), self.voices.marks)

    def _nearest(self) -> str:
        if len(named := self.voices.named) < 2:
            return ""
        voices, names = list(named.values()), list(named)
        nearest = (distances_between_halves(self.ubm, voices) + np.diag([np.inf] * len(voices))).argmin(axis=1)
        people = [voice.person for voice in voices]
        paired = [row for row, person in enumerate(people) if people.count(person) > 1]
        seconds, shortest = min((voice.seconds, name) for name, voice in named.items())
        said = [f"Each recording is cut to {seconds:.1f} s of speech, which is all that {shortest} has."]
        if seconds < _ENOUGH_SECONDS:
            said.append("With so little, the words count for as much as the voice. You can forget a short take above.")
        if paired and len(set(people)) > 1:
            right = sum(people[nearest[row]] == people[row] for row in paired)
            said.append(f"{right} of {len(paired)} recordings are nearest to another of the same person.")
            said += [
                f"{names[row]} is nearest to {names[nearest[row]]}."
                for row in paired
                if people[nearest[row]] != people[row]
            ]
        else:
            said.append("Give two people two recordings each, to see whether each is nearest to its own speaker's.")
        return " ".join([*said, "These distances illustrate the method. They are no evidence of who spoke."])
