"""Logs what the heap shows about why memory is alive, for `engine.explain`."""

from engine.tracer.events import Dropped, EventLog, Kept, Stranded, ViewsOnly
from engine.tracer.heap.changes import Changes
from engine.tracer.heap.cpython import object_at
from engine.tracer.heap.graph import reach, shortest_path
from engine.tracer.heap.heap import Heap
from engine.tracer.heap.memory import facts_of

_MAX_CYCLES = 50


def log_changes(log: EventLog, at: tuple[int, ...], heap: Heap, changes: Changes) -> None:
    for serial in changes.kept:
        if (node := object_at(heap.records[serial].address)._grad_fn) is not None:
            log.add(Kept, at, serial, node._serial)
    if "tensor" in changes.freed_kinds:
        log.add(Dropped, at, tuple(changes.freed))
    if changes.stranded and heap.bytes_of(changes.stranded):
        _log_stranded(log, at, heap, changes.stranded)


def _log_stranded(log: EventLog, at: tuple[int, ...], heap: Heap, stranded: set[int]) -> None:
    garbage = {serial: heap.records[serial] for serial in stranded}
    closers = sorted(serial for serial, record in garbage.items() if record.closed_at)
    by_line: dict[int, list[int]] = {}
    for serial in closers:
        by_line.setdefault(garbage[serial].closed_at, []).append(serial)
    for line, serials in by_line.items():
        for serial in serials[:_MAX_CYCLES]:
            record = garbage[serial]
            if path := shortest_path(garbage, record.edges[record.drawn_from :], serial, len(garbage) + 100):
                cycle = (serial, *path[:-1])
                if size := heap.bytes_of(reach(garbage, serials)):
                    log.add(Stranded, at, size, cycle, tuple(garbage[each].name for each in cycle), line)
                break


def log_views(log: EventLog, at: tuple[int, ...], heap: Heap) -> None:
    """Name, for each storage, the tensors and arrays on it that the program itself holds."""
    held = set(heap.names.roots)
    saved: set[int] = set()
    for serial, record in heap.records.items():
        if record.kind == "node":
            saved.update(heap.storage_of(each) or each for each in record.edges)
        elif serial not in heap.unreachable and record.kind != "array":
            # A view's link to its base is not the program's doing; a tensor's link to its grad is.
            own = heap.storage_of(serial)
            held.update(each for each in record.edges if not own or own not in (each, heap.storage_of(each)))
    views: dict[int, list[int]] = {}
    for serial in sorted(held):
        if storage := heap.storage_of(serial):
            views.setdefault(storage, []).append(serial)
    for storage, serials in views.items():
        if storage not in saved and storage not in held:
            log.add(ViewsOnly, at, [facts_of(object_at(heap.records[each].address)) for each in serials])
