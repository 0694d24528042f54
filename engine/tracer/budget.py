"""Decides which steps are kept. It counts steps and objects, never time, so that a run always gives the same trace."""

_MAX_WORK = 9_000_000
"""In units of one object seen by one census: a tenth of a microsecond or two."""
_MAX_BYTES = 2_500_000
_RESERVE = 1.2
_SPACING = 0.5


class Budget:
    def __init__(self, max_steps: int) -> None:
        self.max_steps = max_steps
        self.skipped = 0
        """Since the last step that was kept."""
        self.gap = 0
        """How many to skip before the next is kept."""
        self.visited: set[int] = set()
        self.thinned = False
        self._spent = 0.0
        """The share used of whichever allowance is nearest its end."""
        self._chances = 0

    @property
    def has_room(self) -> bool:
        return self._spent < 1

    def spend(self, steps: int, work: int, size: int) -> None:
        self._spent = max(steps / self.max_steps, work / _MAX_WORK, size / _MAX_BYTES)

    def admits(self, place: int) -> bool:
        """Once the budget is spent, steps grow ever further apart. A reserve goes to places that run for the first
        time, so that what follows a long loop is still seen."""
        is_new = place not in self.visited
        self.visited.add(place)
        return self.skipped >= self.gap or (is_new and self._spent < _RESERVE)

    def keep(self) -> int:
        """A step is being sent. Returns how many were skipped before it."""
        skipped, self.skipped = self.skipped, 0
        self.thinned = self.thinned or skipped > 0
        self._chances += skipped + 1
        self.gap = 0 if self.has_room else int(self._chances * _SPACING)
        return skipped
