"""Which objects exist and which changed their links, found at C speed so that a step need not walk the heap."""

import gc
import sys
from typing import Any

import numpy as np

from engine.tracer.heap.cpython import WORD, Addresses, addresses_of, lengths, object_at, type_addresses

MAX_ITEMS = 1000
"""Items of one container that are followed."""

_LONG = 20_000
_ZERO = np.zeros(1, np.int64)
_MIX = np.int64(0x2545F4914F6CDD1D)


class _Mark:
    """Placed at the end of the youngest generation. What follows it is new, whatever its address."""

    __slots__ = ("unused",)


_BORDER = _Mark()
_FENCE = [_BORDER]


class Census:
    """Holds addresses only. They are good until the program runs again."""

    def __init__(self) -> None:
        self.addresses: Addresses = _ZERO
        """Sorted, from a leading 0."""
        self._digests: Addresses = _ZERO
        self._start_mark = self._end_mark = _Mark()
        self.born: dict[int, None] = {}
        """Tracked by the collector since the last census, oldest first."""
        self.changed: list[int] = []
        self.gone: list[int] = []
        self.work = 0

    def pause(self) -> None:
        """The program has stopped running: what is made from here on is the tracer's."""
        self._end_mark = _Mark()

    def resume(self) -> None:
        """Objects made from here on are the program's, and new."""
        self._start_mark = _Mark()

    def note_births(self) -> list[Any]:
        """Call before anything reorders the generations. Returns the program's youngest generation."""
        young = gc.get_objects(0)
        addresses = addresses_of(young).tobytes()
        start = _position(addresses, self._start_mark) + 1
        del young[_position(addresses, self._end_mark) :]
        self.born.update(dict.fromkeys(map(id, young[start:])))
        return young

    def has(self, address: int) -> bool:
        return bool(self.addresses[self.addresses.searchsorted(address, "right") - 1] == address)

    def take(self, roots: list[Any], unlisted: set[int]) -> None:
        """An address in `unlisted` counts if the collector lists it, or `roots` or a counted object holds it."""
        addresses, digests, targets = _fingerprints(self.note_births() + gc.get_objects(1) + gc.get_objects(2))
        self.work = len(addresses) + len(targets) // 4
        if unlisted:
            wanted = np.fromiter(unlisted, np.int64, len(unlisted))
            wanted = wanted[~_among(wanted, addresses)]
            targets = np.concatenate([targets, addresses_of(roots)])
            while len(wanted) and (held := _among(wanted, targets)).any():
                more, more_digests, targets = _fingerprints([object_at(address) for address in wanted[held].tolist()])
                addresses, digests = np.concatenate([addresses, more]), np.concatenate([digests, more_digests])
                wanted = wanted[~held]
                self.work += 3 * len(more)
        order = addresses.argsort()
        addresses, digests = np.concatenate([_ZERO, addresses[order]]), np.concatenate([_ZERO, digests[order]])
        at = addresses.searchsorted(self.addresses, "right") - 1
        still = addresses[at] == self.addresses
        self.gone = self.addresses[~still].tolist()
        self.changed = self.addresses[still & (digests[at] != self._digests)].tolist()
        self.addresses, self._digests = addresses, digests

    def include(self, objects: list[Any]) -> None:
        """Add untracked objects that were first met after `take`."""
        addresses, digests, _ = _fingerprints(objects)
        addresses, first = np.unique(np.concatenate([addresses, self.addresses]), return_index=True)
        self.addresses, self._digests = addresses, np.concatenate([digests, self._digests])[first]


def _position(addresses: bytes, mark: _Mark) -> int:
    """A mark's index, or -1."""
    return addresses.rfind(id(mark).to_bytes(WORD, sys.byteorder)) // WORD


def _among(values: Addresses, others: Addresses) -> Any:
    ordered = np.sort(others)
    return ordered[ordered.searchsorted(values, "right") - 1] == values if len(ordered) else values < 0


def _fingerprints(objects: list[Any]) -> tuple[Addresses, Addresses, Addresses]:
    """Each object's address, a digest of its type and of what it points to in order, and all that is pointed to."""
    addresses = addresses_of(objects)
    if not objects:
        return addresses, addresses, addresses
    types = type_addresses(addresses)
    lists = (types == id(list)).nonzero()[0]
    for at in lists[lengths(addresses[lists]) > _LONG].tolist():
        objects[at] = [*objects[at][:MAX_ITEMS], *[None] * (len(objects[at]) % MAX_ITEMS)]
    fenced = [_FENCE] * (2 * len(objects))
    fenced[1::2] = objects
    targets = addresses_of(gc.get_referents(*fenced))
    starts = (targets == id(_BORDER)).nonzero()[0]
    mixed = targets * _MIX
    mixed ^= mixed >> 29
    mixed[starts] = types
    weights = np.arange(1, 2 * len(targets), 2)
    sums = np.add.reduceat(mixed, starts)
    return addresses, np.add.reduceat(mixed * weights, starts) - sums * (2 * starts), targets
