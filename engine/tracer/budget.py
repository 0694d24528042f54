"""Decides which steps are kept. It counts steps and objects, never time, so that a run always gives the same trace."""

_MAX_WORK = 9_000_000
"""In units of one object seen by one census: roughly a tenth of a microsecond."""
_MAX_BYTES = 4_000_000
_SPACING = 1.5


class Budget:
    def __init__(self, max_steps: int) -> None:
        self.max_steps = max_steps
        self.skipped = 0
        """Since the last step that was kept."""
        self.thinned = False
        self._spent = 0.0
        """The share used of whichever allowance is nearest its end."""
        self._chances = 0
        self._next_kept = 0.0
        self._visited: set[int] = set()

    def spend(self, steps: int, work: int, size: int) -> None:
        self._spent = max(steps / self.max_steps, work / _MAX_WORK, size / _MAX_BYTES)

    @property
    def has_room(self) -> bool:
        return self._spent < 1

    def admits(self, place: int) -> bool:
        """Once the budget is spent, steps grow ever further apart. A reserve goes to places that run for the first
        time, so that what follows a long loop is still seen."""
        self._chances += 1
        if self._spent < 1 or (place not in self._visited and self._spent < 1.5) or self._chances > self._next_kept:
            self._visited.add(place)
            self._next_kept = self._chances * _SPACING
            return True
        return False

    def skip(self) -> None:
        self.skipped += 1
        self.thinned = True
