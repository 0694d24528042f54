"""The drawn objects: gives each an identity, describes those that changed, and lets go of those that died."""

import gc
import marshal
from array import array
from types import FrameType, ModuleType
from typing import Any

import orjson

from engine.tracer.heap import tensors
from engine.tracer.heap.atoms import atom_text, library_text
from engine.tracer.heap.census import Census
from engine.tracer.heap.changes import Changes
from engine.tracer.heap.cpython import object_at, weak_target
from engine.tracer.heap.graph import order_of_death
from engine.tracer.heap.outline import Outline, outline_object
from engine.tracer.heap.record import Record
from engine.tracer.heap.watchers import Watchers

_MAX_FIELDS = 16
_DESCRIBE_WORK = 100
"""Describing an object costs about as much as a census of this many."""


class Registry:
    def __init__(self, census: Census, max_objects: int) -> None:
        self.census = census
        self.max_objects = max_objects
        self.watchers = Watchers()
        self.records: dict[int, Record] = {0: Record(0, 0, False)}
        self.records.clear()  # Now tracked by the collector, it is frozen with the rest of the tracer.
        self.serial_at: dict[int, int] = {}
        self.owner_of: dict[int, int] = {}
        """The serial of the object that a part is folded into, by the part's address."""
        self.unlisted: set[int] = set()
        """Addresses that the collector does not list, or may drop, as it does tuples and dicts of plain values."""
        self.polled: set[int] = set()
        self.weak_links: dict[int, int] = {}
        self.nodes: set[int] = set()
        self.origins: dict[int, bytes] = {}
        """Where copies that are not drawn yet came from: by serial, or for array memory by its negative address."""
        self.written: set[int] = set()
        """Storages that were written to."""
        self.program_globals = 0
        self.overflowed = False
        self.work = 0

        self.dirty: set[int] = set()
        self.relinked: set[int] = set()
        """Objects that gained or lost a link in this observation."""
        self.orphans: set[int] = set()
        """Objects that lost one."""
        self.added_links = array("q")
        """Pairs of source and target."""
        self._queue: list[int] = []
        self._newly_unlisted: list[Any] = []

    def containers_kept(self) -> int:
        return Record.CONTAINERS * len(self.records) + len(self.watchers.serials)

    def identify(self, value: Any) -> int:
        """The serial of an object, which is drawn from now on; 0 for a value that is drawn as text."""
        address = -value.address if type(value) is tensors.ArrayMemory else id(value)
        serial = self.serial_at.get(address)
        if serial is not None:
            return serial
        listed = gc.is_tracked(value) and address > 0
        cls = type(value)
        if atom_text(value) is not None or address == self.program_globals or issubclass(cls, ModuleType):
            return 0
        if not self.census.has(address) if listed else issubclass(cls, type) or (cls is tuple and not value):
            return 0
        if len(self.records) >= self.max_objects and not tensors.is_memory(value):
            self.overflowed = True
            return 0
        serial = tensors.serial_for(value)
        record = self.records[serial] = Record(address, id(cls), listed)
        self.serial_at[address] = serial
        if address > 0:
            record.watcher = self.watchers.watch(value, serial)
            if record.watcher is None and (not listed or cls is tuple or cls is dict):
                self._follow(value)
        self._queue.append(serial)
        return serial

    def unwatch(self, array: Any) -> None:
        """`ndarray.resize` refuses an array that has a weak reference. It is watched again once it is described."""
        if serial := self.serial_at.get(id(array)):
            self.watchers.forget(self.records[serial].watcher)
            self.records[serial].watcher = None
            self.unlisted.add(id(array))
            self.census.include([array])
            self.dirty.add(serial)

    def _follow(self, value: Any) -> None:
        if not gc.is_tracked(value) and not (id(value) in self.unlisted and self.census.has(id(value))):
            self._newly_unlisted.append(value)
        self.unlisted.add(id(value))

    def settle_deaths(self, changes: Changes, collected: bool, unreachable: set[int]) -> None:
        """After a census: drop what died, and mark what changed."""
        census, records, serial_at = self.census, self.records, self.serial_at
        fired = self.watchers.take_fired()
        # Inside one of the program's own callbacks, a watcher can be dead and yet not have fired.
        for serial in (*self.polled, *filter(None, map(serial_at.get, census.gone))):
            watcher = records[serial].watcher
            if watcher is not None and watcher() is None:
                fired.append(serial)
        dead: dict[int, Record] = {}
        for serial in (fired := list(dict.fromkeys(fired))):
            record = records[serial]
            # The collector clears weak references before a finaliser has the chance to resurrect.
            survives = collected and census.has(record.address) and record.address not in census.born
            if survives and not _is_replaced(record):
                self.watchers.forget(record.watcher)
                record.watcher = self.watchers.watch(object_at(record.address), serial)
                changes.resurrected.add(serial)
            else:
                dead[serial] = record
        for addresses, is_dead in ((census.gone, None), (census.born, _is_reborn), (census.changed, _is_replaced)):
            for address in addresses:
                if (serial := serial_at.get(address, 0)) and serial not in dead:
                    record = records[serial]
                    if record.watcher is None and (not is_dead or not census.has(address) or is_dead(record)):
                        dead[serial] = record
                    else:
                        self.dirty.add(serial)
                if address in self.owner_of:
                    self.dirty.add(self.owner_of[address])
        if collected:
            for address in self.unlisted:
                if (serial := serial_at.get(address, 0)) and serial not in dead:
                    records[serial].listed = gc.is_tracked(object_at(address))
        if dead:
            changes.bereft = {link: dead[target].name for link, target in self.weak_links.items() if target in dead}
            self._bury(dead, [serial for serial in fired if serial in dead], changes)
        if dead or collected:
            for serial, target in self.weak_links.items():
                if target not in records or weak_target(object_at(records[serial].address)) is None:
                    self.dirty.add(serial)
        for serial in (in_use := self.polled - unreachable):
            record = records[serial]
            if tensors.signature(self._value(record)) != record.signature:
                self.dirty.add(serial)
        self.work += 30 * len(in_use) + 2 * len(self.polled)
        if self.written:
            self.dirty.update(self.written, (each for each in records if records[each].storage in self.written))
            self.written.clear()

    def _bury(self, dead: dict[int, Record], observed: list[int], changes: Changes) -> None:
        for record in list(dead.values()):
            for target in record.edges:
                if (held := self.records.get(target)) is not None:
                    held.incoming -= 1
                    self.orphans.add(target)
                    if held.address < 0 and not held.incoming:
                        dead[target] = held
        changes.freed = order_of_death(dead, observed)
        changes.freed_name = dead[changes.freed[0]].name
        if any(record.incoming for record in dead.values()):
            # A holder looks unchanged if a new object has taken the dead one's address.
            stale = {serial for serial, record in dead.items() if record.incoming}
            if sum(dead[each].incoming for each in stale) > self._links_from(
                {each for each in self.dirty if each not in dead}, stale
            ):
                self.dirty.update(each for each in self.records if not stale.isdisjoint(self.records[each].edges))
        for serial, record in dead.items():
            changes.freed_kinds.add(record.kind)
            changes.freed_bytes += record.bytes
            changes.freed_array_bytes += record.bytes if record.address < 0 else 0
            del self.records[serial], self.serial_at[record.address]
            self.watchers.forget(record.watcher)
            self._drop_parts(serial, record)
            self.unlisted.discard(record.address)
            self.polled.discard(serial)
            self.nodes.discard(serial)
            self.weak_links.pop(serial, None)

    def _links_from(self, holders: set[int], targets: set[int]) -> int:
        return sum(target in targets for each in holders if each in self.records for target in self.records[each].edges)

    def _drop_parts(self, serial: int, record: Record) -> None:
        for address in record.parts:
            if self.owner_of.get(address) == serial:
                del self.owner_of[address]
                if address not in self.serial_at:
                    self.unlisted.discard(address)
        del record.parts[:]

    def _value(self, record: Record) -> Any:
        return object_at(record.address) if record.address > 0 else tensors.ArrayMemory(-record.address)

    def describe_pending(self, changes: Changes) -> None:
        """Describe the changed objects, and the new ones that they lead to."""
        if self.dirty:
            self._queue += sorted(filter(self.records.__contains__, self.dirty.difference(self._queue)))
            self.dirty.clear()
        for serial in self._queue:
            record = self.records[serial]
            value = self._value(record)
            outline = tensors.outline(value, self.identify, record.facts) or outline_object(value)
            if (signature := tensors.signature(value)) is not None:
                record.signature = signature
                if record.watcher is None and record.address > 0:
                    record.watcher = self.watchers.watch(value, serial)
                    self.unlisted.discard(record.address)
                self.polled.add(serial)
            self._describe(serial, record, outline, changes)
        self._queue.clear()
        if self._newly_unlisted:
            self.census.include(self._newly_unlisted)
            self._newly_unlisted.clear()

    def _describe(self, serial: int, record: Record, outline: Outline, changes: Changes) -> None:
        self.work += _DESCRIBE_WORK + 10 * len(outline.targets) + 4 * len(outline.facts.get("cells", ()))
        facts = outline.facts
        self._drop_parts(serial, record)
        for part in outline.parts:
            record.parts.append(id(part))
            self.owner_of[id(part)] = serial
            if type(part) is dict:
                self._follow(part)
        refs = self._link(serial, record, outline)
        if origin := self.origins.pop(serial if record.address > 0 else record.address, None):
            storages, cells = marshal.loads(origin)
            drawn = {each: str(each) for each in set(storages) if each in self.records or each in changes.freed}
            cells = [cell if storages[at] in drawn else None for at, cell in enumerate(cells)]
            if drawn:
                facts["origin"] = {"storages": [drawn.get(each) for each in storages], "cells": cells}
        if not facts.get("more", 1):
            del facts["more"]
        text = orjson.dumps(facts)
        if not record.facts:
            changes.new.add(serial)
            record.kind, record.name = facts["kind"], facts["type"]
            if record.kind == "node":
                self.nodes.add(serial)
            changes.put("objects", str(serial), text[:-1] + b',"refs":[' + refs + b"]")
        elif text != record.facts or refs != record.refs:
            patch = _difference(serial, orjson.loads(record.facts), facts, changes) if text != record.facts else {}
            if len(record.refs) > 200 and refs.startswith(record.refs + b","):
                changes.put("appended", str(serial), orjson.Fragment(b"[" + refs[len(record.refs) + 1 :] + b"]"))
            elif refs != record.refs:
                patch["refs"] = orjson.Fragment(b"[" + refs + b"]")
            if patch:
                changes.put("objects", str(serial), orjson.dumps(patch)[:-1])
        record.facts, record.refs = text, refs
        record.bytes, record.storage = facts.get("bytes", 0), int(facts.get("storage", 0))

    def _link(self, serial: int, record: Record, outline: Outline) -> bytes:
        """Bring a record's edges up to date, and return its `refs` as JSON without the brackets."""
        serial_at, records = self.serial_at, self.records
        edges = array("q", filter(None, map(self.identify, outline.hidden)))
        record.drawn_from = len(edges)
        refs: list[bytes] = []
        fields: dict[str, str] = {}
        for index, target in enumerate(outline.targets):
            label = outline.labels[index]
            if to := serial_at.get(id(target)) or self.identify(target):
                edges.append(to)
                refs.append(b'{"to":"%d","label":%b}' % (to, orjson.dumps(label)))
            elif len(fields) < _MAX_FIELDS and label:
                name = f"{label} {len(fields) + 1}" if label in fields else label
                fields[name] = atom_text(target) or library_text(target)
            elif label:
                outline.facts["more"] = outline.facts.get("more", 0) + 1
        if fields:
            outline.facts["fields"] = fields
        if outline.weak is not None and (to := self.identify(outline.weak)):
            self.weak_links[serial] = to
            refs.append(b'{"to":"%d","label":"target","weak":true}' % to)
        else:
            self.weak_links.pop(serial, None)
        if edges != record.edges:
            for target in record.edges:
                if target in records:
                    records[target].incoming -= 1
            for target in edges:
                records[target].incoming += 1
            old = set(record.edges)
            for target in edges[record.drawn_from :]:
                if target not in old:
                    self.added_links.append(serial)
                    self.added_links.append(target)
            self.relinked.update(old.symmetric_difference(edges))
            self.orphans.update(old.difference(edges))
            record.edges[:] = edges
        return b",".join(refs)


def _is_reborn(record: Record) -> bool:
    """The collector began to track what is at this address: a new object, a dict that gained a container, or a
    frame that has returned."""
    value = object_at(record.address)
    if id(type(value)) != record.type_address or record.listed or type(value) not in (dict, FrameType):
        return True
    record.listed = True
    return False


def _is_replaced(record: Record) -> bool:
    cls = type(object_at(record.address))
    return id(cls) != record.type_address or cls is tuple


def _difference(serial: int, old: dict[str, Any], new: dict[str, Any], changes: Changes) -> dict[str, Any]:
    patch = {name: value for name, value in new.items() if old.get(name) != value}
    for name, empty in (("fields", {}), ("more", 0)):
        if name in old and name not in new:
            patch[name] = empty
    if "cells" in patch and len(old.get("cells", ())) == len(new["cells"]):
        changes.writes[serial] = [at for at, cell in enumerate(new["cells"]) if cell != old["cells"][at]]
    return patch
