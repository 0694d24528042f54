"""Ways for a test to read a trace."""


def states(trace):
    """Each step with the names and objects after it."""
    names, objects = {}, {}
    for step in trace["steps"]:
        objects = dict(objects)
        for key, fields in step.get("objects", {}).items():
            objects[key] = {"reachable": True, **objects.get(key, {}), **fields}
        for key, refs in step.get("appended", {}).items():
            objects[key] = {**objects[key], "refs": objects[key]["refs"] + refs}
        for key, count in step.get("counts", {}).items():
            objects[key] = {**objects[key], "refcount": count}
        for key in step.get("freed", ()):
            del objects[key]
        names = {name: key for name, key in {**names, **step.get("names", {})}.items() if key is not None}
        yield step, names, objects


def named(trace, name):
    return trace["final"]["objects"][trace["final"]["names"][name]]


def steps_on(trace, line):
    return [step for step in trace["steps"] if step["line"] == line]


def ever(trace):
    """Every object, as it was first seen."""
    found = {}
    for step in trace["steps"]:
        for key, fields in step.get("objects", {}).items():
            found.setdefault(key, fields)
    return found
