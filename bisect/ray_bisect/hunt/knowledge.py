"""From judged trials to what the statistics believe about each behaviour."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from ray_bisect.hunt.course import Course
from ray_bisect.model.behaviours import Behaviour
from ray_bisect.model.findings import Finding
from ray_bisect.model.trials import Trial, Verdict
from ray_bisect.search import Belief, Evidence, Question, Settings


class Knowledge:
    def __init__(
        self, behaviours: Sequence[Behaviour], course: Course, settings: Settings, *, widen: bool
    ) -> None:
        self._behaviours = behaviours
        self._course = course
        # Of what is known, only the report's release is read: it is where to start, not what to find.
        self._questions = {
            behaviour.name: Question(
                course.candidates,
                course.good,
                course.bad,
                course.index(behaviour.known.reported_on),
                widen,
                settings,
            )
            for behaviour in behaviours
        }
        self.set_aside: dict[str, set[int]] = defaultdict(set)
        """By behaviour, the candidates on which our machinery kept failing. They stay suspects."""
        self.beliefs: dict[str, Belief] = {}

    @property
    def settled(self) -> bool:
        return all(belief.settled for belief in self.beliefs.values())

    def update(self, trials: Sequence[Trial]) -> None:
        for name, question in self._questions.items():
            evidence = self._evidence(name, trials)
            if name not in self.beliefs or self.beliefs[name].evidence != evidence:
                self.beliefs[name] = Belief(question, evidence)

    def _evidence(self, name: str, trials: Sequence[Trial]) -> Evidence:
        seen = Counter((trial.ray, trial.verdicts.get(name)) for trial in trials)
        names = self._course.names
        present = tuple(seen[ray, Verdict.PRESENT] for ray in names)
        absent = tuple(seen[ray, Verdict.ABSENT] for ray in names)
        # One trial that played the scene out shows that the release can.
        unproven = {index for index in range(len(names)) if not present[index] + absent[index]}
        unable = {index for index in unproven if seen[names[index], Verdict.UNTESTABLE]}
        skipped = self._course.skipped | (self.set_aside[name] & unproven - unable)
        return Evidence(present, absent, untestable=frozenset(unable | skipped), skipped=skipped)

    def open_scenes(self) -> dict[str, list[Belief]]:
        """The beliefs that each scene can still inform. One trial of a scene informs them all."""
        scenes: dict[str, list[Belief]] = defaultdict(list)
        for behaviour in self._behaviours:
            if not self.beliefs[behaviour.name].settled:
                scenes[behaviour.scene].append(self.beliefs[behaviour.name])
        return dict(scenes)

    @property
    def trials_left(self) -> float:
        return sum(max(belief.trials_left for belief in beliefs) for beliefs in self.open_scenes().values())

    @property
    def remaining(self) -> dict[str, str]:
        return {name: self._range(belief) for name, belief in self.beliefs.items()}

    def _range(self, belief: Belief) -> str:
        if belief.settled:
            return "answered"
        first, last = belief.remaining
        return f"{self._course.name(first)} to {self._course.name(last)} ({last - first + 1} releases)"

    def findings(self) -> tuple[Finding, ...]:
        return tuple(belief.finding(name) for name, belief in self.beliefs.items())
