"""Whom to follow in each clip, and which network to run when.

The detectors cost as much as following a person does. So they run on the first frame, when somebody is lost,
and where the picture moves and nobody who is known to be signing explains it.
"""

from collections.abc import Sequence

import numpy as np

from slrzoo.extract.batched import regions
from slrzoo.extract.batched.close_up import CloseUp, extent
from slrzoo.extract.batched.motion import Motion
from slrzoo.extract.batched.people import SHOULDERS, Found, Person
from slrzoo.extract.batched.tracker import Backend, Tracker, joined
from slrzoo.layouts import HOLISTIC

_NOSE, *_WRISTS = HOLISTIC.indices(["nose", "left_wrist", "right_wrist"])
_MOST_PEOPLE = 3
# Seconds: between searches of a moving picture, of a still one with no body, and of the same place.
_SOON, _LATER, _SAME_PLACE = 0.15, 0.5, 2.0
# Movement within this reach of the shoulders, in their widths, is put down to hands that moved so lately.
_REACH, _LATELY = np.array([1.3, 1.8]), 1.0
# Movement on the body of somebody who does not sign is most likely their swaying, and counts for less.
_OUTLINE, _SWAY = np.array([0.7, 1.8]), 0.1
# In a picture so much longer than wide, people are small to the detector, so each end is searched too.
_OBLONG = 1.5
# The presence that a body needs. The pose network doubts a crop that shows a second person.
_ALONE, _IN_COMPANY = 0.5, 0.1
# The face detector scores hands up to 0.65, and faces from 0.8.
_SURE_FACE = 0.7
# No real hand is so many shoulder widths long.
_HUGE_HAND = 0.9
# Sparse tracking finds a body anew after so many seconds, in a moving picture and in a still one.
_BODY_PERIOD, _STILL_PERIOD = 0.4, 1.0
# It looks for a missing hand when the picture moves within so many shoulder widths of its wrist.
_NEAR_WRIST = 0.3


class Scene:
    """One clip's people. It looks at `rate` frames a second, and first at any `known` detection."""

    def __init__(self, tracker: Tracker, slots: range, rate: float, known: np.ndarray | None) -> None:
        self._tracker, self._slots, self._period = tracker, slots, 1 / rate
        self.people: list[Person] = []
        self._close_up, self._bodiless = CloseUp(tracker), Person()
        self._motion = Motion(1, 1)
        self._due = self._seconds = self._searched_at = self._palms_at = -np.inf
        if known is not None:
            self._admit(known)
            self.people[0].has_face = True

    def _admit(self, detection: np.ndarray) -> None:
        person = Person(min({*self._slots} - {person.slot for person in self.people}), detection)
        self._tracker.begin(person.slot, detection)
        self.people.append(person)

    def _head(self, person: Person) -> np.ndarray:
        nose = self._tracker.bodies[person.slot, _NOSE, :2]
        return nose if person.detection is None or np.isfinite(nose[0]) else person.detection[0]

    def wants(self, seconds: float) -> bool:
        """Whether to look at this frame. Ask once a frame."""
        if wanted := seconds >= self._due - self._period / 10:  # timestamps may be rounded
            self._due = (self._due if seconds - self._due < self._period else seconds) + self._period
        return wanted

    def _shoulders(self, person: Person) -> tuple[np.ndarray, float]:
        left, right = self._tracker.bodies[person.slot, SHOULDERS, :2]
        return (left + right) / 2, float(np.hypot(*(left - right)))

    def _search(self, crop: np.ndarray) -> None:
        """Give a slot to each new person in the crop."""
        self._searched_at = self._seconds
        (detections,) = self._tracker.detect("pose_detector", np.array([self._frame]), crop, 2 * _MOST_PEOPLE)
        for found in detections:
            head, reach = found[0], 2 * (found[1] - found[0]).max()
            if np.isnan(reach) or any(np.hypot(*(head - self._head(p))) < reach for p in self.people):
                continue
            if len(self.people) == _MOST_PEOPLE:  # somebody who has been seen not to sign makes room
                idle = [p for p in self.people if p.has_face and self._seconds - p.moved_at > _LATELY]
                if not idle:
                    return
                self.people.remove(min(idle, key=lambda person: person.claim))
            self._admit(found)

    def prepare(self, frame: int, pixels: np.ndarray, seconds: float) -> None:
        """Take the next frame, and search it for people if there is cause."""
        if (first := self._seconds == -np.inf) or self._motion.shape != pixels.shape[:2]:
            self._motion = Motion(*pixels.shape[:2])
            self._visited, self._strange_since = np.full(self._motion.cells.shape, -np.inf), np.inf
        motion, self._frame, self._seconds = self._motion, frame, seconds
        motion.add(pixels)
        self.moving = bool(motion.cells.any())
        strange = motion.cells * (seconds - self._visited > _SAME_PLACE).astype(float)
        for person in self.people:
            centre, width = self._shoulders(person)
            strange[motion.within(centre, _OUTLINE * width)] *= _SWAY
            if seconds - person.moved_at < _LATELY:
                strange[motion.within(centre, _REACH * width)] = 0
        # A known person's hands need a moment to show that the movement is theirs.
        self._strange_since = min(self._strange_since, seconds) if strange.any() else np.inf
        lasting = seconds - self._strange_since >= _SOON
        waited, picture = seconds - self._searched_at, regions.whole(self._tracker.sizes[frame])
        empty = not self.people and not len(self._close_up.hands)
        if waited == np.inf or (not self.people and waited >= _LATER) or (empty and self.moving):
            self._search(picture)
        size = self._tracker.sizes[frame]
        if first and size.max() > _OBLONG * size.min():
            for centre in (np.full(2, size.min() / 2), size - size.min() / 2):
                self._search(np.array([[*centre, size.min(), size.min(), 0]]))
        if lasting and waited >= _SOON and not len(self._close_up.hands):
            # The detector misses a small person in the whole picture.
            place = motion.centres[np.unravel_index(strange.argmax(), strange.shape)]
            self._visited[motion.within(place, 1.5 * motion.side)] = seconds
            side = picture[0, 2] / 2
            self._search(np.array([[*(place - [0, side / 8]), side, side, 0]]))

    def stirs(self, person: Person) -> list[bool]:
        """Whether the picture moves at each hand or, for one that is missing, at its wrist."""
        hands, motion = self._tracker.hands[person.slot, ..., :2], self._motion
        wrists = self._tracker.bodies[person.slot, _WRISTS, :2].clip(0, self._tracker.sizes[self._frame])
        places = [motion.within(hand.mean(0), np.ptp(hand, axis=0) / 2) for hand in hands]
        reach, taken = _NEAR_WRIST * self._shoulders(person)[1], places[0] | places[1]
        return [
            motion.cells[place if place.any() else motion.within(wrist, reach) & ~taken].any()
            for place, wrist in zip(places, wrists, strict=True)
        ]

    def _palms(self, period: float) -> None:
        if self._seconds - self._palms_at >= period:
            self._palms_at = self._seconds
            self._close_up.search(self._frame)

    def review(self) -> None:
        """Drop the bodies that are lost, followed twice or invented. With none left, follow hands alone."""
        bodies, kept = self._tracker.bodies, list[Person]()
        in_close_up = bool(followed := len(self._close_up.hands))
        self._close_up.follow(self._frame)
        if lost := len(self._close_up.hands) < followed:  # the picture may have cut to a person
            self._searched_at = -np.inf
        for person in sorted(self.people, key=lambda person: not person.has_face):
            width = self._shoulders(person)[1]
            apart = [np.hypot(*(bodies[person.slot] - bodies[k.slot])[_NOSE, :2]) / width for k in kept]
            if np.isnan(width):
                if person.has_face:  # look for them again at once
                    self._searched_at = self._visited[:] = -np.inf
            elif not person.has_face and (
                (kept and not person.travel) or self._is_a_hand(width, in_close_up)
            ):
                person.invented = True
            elif min(apart, default=1) > 0.3:
                kept.append(person)
        self.people = kept
        if kept:
            self._close_up.clear()
            self._bodiless = Person()
        else:
            self._palms(0 if lost else _SOON if self.moving and not in_close_up else _LATER)

    def _is_a_hand(self, shoulder_width: float, in_close_up: bool) -> bool:
        """Whether a body that has shown no face is a hand. A real face may be masked or blurred."""
        if in_close_up:
            return True
        self._palms(_LATER)
        return any(extent(hand) > _HUGE_HAND * shoulder_width for hand in self._close_up.hands)

    def found(self) -> Found:
        tracker, height = self._tracker, self._tracker.sizes[self._frame, 1]
        if len(self._close_up.hands):
            return {self._bodiless: joined(height, np.nan, self._close_up.by_side(), np.nan)}
        found = {
            p: joined(height, tracker.bodies[p.slot], tracker.hands[p.slot], tracker.faces[p.slot])
            for p in self.people
        }
        for person, points in found.items():
            person.note(points, self._seconds)
        return found


class Scenes:
    """Runs each network once for the people of `count` clips.

    `sparse` finds a body only now and then. In between it follows the hands that move, and the arms by them.
    """

    def __init__(self, backend: Backend, count: int, face: bool, sparse: bool, lite: bool = False) -> None:
        self._tracker, self._face = Tracker(backend, count * _MOST_PEOPLE, sparse, lite), face

    def open(self, place: int, rate: float, known: np.ndarray | None = None) -> Scene:
        """Give one of the `count` places to a new clip."""
        return Scene(self._tracker, range(place * _MOST_PEOPLE, (place + 1) * _MOST_PEOPLE), rate, known)

    def step(self, views: Sequence[tuple[Scene, np.ndarray, float]]) -> list[Found]:
        """From each scene's next RGB frame and its time."""
        tracker, scenes = self._tracker, [scene for scene, *_ in views]
        tracker.show([pixels for _, pixels, _ in views])
        for frame, (scene, pixels, seconds) in enumerate(views):
            scene.prepare(frame, pixels, seconds)
        people = [(person, frame) for frame, scene in enumerate(scenes) for person in scene.people]
        slots, frames = np.array([(p.slot, frame) for p, frame in people], int).reshape(-1, 2).T
        times = np.array([seconds for *_, seconds in views])[frames]
        fresh, sought = np.ones(len(slots), bool), np.ones((len(slots), 2), bool)
        if tracker.sparse:
            had = np.isfinite(tracker.hands[slots, :, 0, 0])
            stirs = np.array([scenes[frame].stirs(person) for person, frame in people], bool).reshape(-1, 2)
            age = np.nan_to_num(times - tracker.times[slots], nan=np.inf)
            moving = np.array([scene.moving for scene in scenes])[frames]
            fresh = (age >= np.where(moving, _BODY_PERIOD, _STILL_PERIOD)) | (stirs & ~had).any(1)
            lost = tracker.follow_hands(slots, frames, had & stirs & ~fresh[:, None])
            sought = fresh[:, None] | lost
            fresh = sought.any(1)
        if fresh.any():
            least = np.array([_IN_COMPANY if len(scene.people) > 1 else _ALONE for scene in scenes])[frames]
            tracker.find_bodies(slots[fresh], frames[fresh], times[fresh], least[fresh])
        if len(doubted := np.flatnonzero(fresh & np.array([not p.has_face for p, _ in people], bool))):
            marks = tracker.detect_faces(slots[doubted], frames[doubted], _SURE_FACE)
            for row in doubted[np.isfinite(marks[:, 0, 0])]:
                people[row][0].has_face = True
        for scene in scenes:
            scene.review()
        kept = np.array([person in scenes[frame].people for person, frame in people], bool)
        if (rows := kept & fresh).any():
            tracker.find_hands(slots[rows], frames[rows], sought[rows])
        if tracker.sparse:
            # A face keeps the body's pace while no hand shows, and is detected only when it is lost.
            kept &= fresh | np.isfinite(tracker.hands[slots, :, 0, 0]).any(1)
            fresh &= np.isnan(tracker.faces[slots, 0, 0])
        if self._face and kept.any():
            tracker.find_faces(slots[kept], frames[kept], fresh[kept])
        return [scene.found() for scene in scenes]
