// Rebuilds the state after any step from the differences that a trace holds.

/** @import { HeapObject, Snapshot, Step } from "./trace.js" */

const CHECKPOINT_INTERVAL = 64;
const RECENT_STATES = 8;

/** @type {HeapObject} */
const NEW_OBJECT = { type: "object", kind: "other", refcount: 0, reachable: true, refs: [] };

/**
 * Tables have no prototype, since a program may use `__proto__` or `constructor` as a name.
 * @template T
 * @param {Record<string, T>} [entries]
 * @returns {Record<string, T>}
 */
function table(entries) {
  return Object.assign(Object.create(null), entries);
}

/**
 * @param {Record<string, string>} bindings
 * @param {Record<string, string | null>} changes
 */
function rebind(bindings, changes) {
  for (const [name, value] of Object.entries(changes)) {
    if (value === null) delete bindings[name];
    else bindings[name] = value;
  }
}

/**
 * The state after some steps. The state given is left as it was, and shares the objects that did not change.
 * @param {Snapshot} state
 * @param {Step[]} steps
 * @returns {Snapshot}
 */
function advance(state, steps) {
  const next = {
    names: table(state.names),
    values: table(state.values),
    frames: state.frames,
    objects: table(state.objects),
  };
  const { objects } = next;
  for (const step of steps) {
    for (const [id, fields] of Object.entries(step.objects ?? {})) {
      objects[id] = { ...(objects[id] ?? NEW_OBJECT), ...fields };
    }
    for (const [id, added] of Object.entries(step.appended ?? {})) {
      if (objects[id]) objects[id] = { ...objects[id], refs: objects[id].refs.concat(added) };
    }
    for (const [id, refcount] of Object.entries(step.counts ?? {})) {
      if (objects[id]) objects[id] = { ...objects[id], refcount };
    }
    for (const id of step.freed ?? []) delete objects[id];
    rebind(next.names, step.names ?? {});
    rebind(next.values, step.values ?? {});
    next.frames = step.frames ?? next.frames;
  }
  return next;
}

/**
 * Returns `stateAt`: the state after the step with an index, or the empty state for -1.
 * @param {Step[]} steps
 * @returns {(index: number) => Snapshot}
 */
export function createReplay(steps) {
  /** @type {Snapshot[]} Entry n is the state after n intervals of steps. */
  const checkpoints = [{ names: table(), values: table(), frames: [], objects: table() }];
  /** @type {Map<number, Snapshot>} By the number of steps applied. */
  const recent = new Map();

  /** @param {number} count */
  function fromCheckpoint(count) {
    const nearest = Math.floor(count / CHECKPOINT_INTERVAL);
    for (let known = checkpoints.length; known <= nearest; known++) {
      const end = known * CHECKPOINT_INTERVAL;
      checkpoints.push(advance(checkpoints[known - 1], steps.slice(end - CHECKPOINT_INTERVAL, end)));
    }
    return advance(checkpoints[nearest], steps.slice(nearest * CHECKPOINT_INTERVAL, count));
  }

  return (index) => {
    const count = Math.max(0, Math.min(index + 1, steps.length));
    const previous = recent.get(count - 1);
    const state = recent.get(count) ?? (previous ? advance(previous, [steps[count - 1]]) : fromCheckpoint(count));
    recent.delete(count);
    recent.set(count, state);
    if (recent.size > RECENT_STATES) recent.delete([...recent.keys()][0]);
    return state;
  };
}
