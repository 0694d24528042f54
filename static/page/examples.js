// The program that the page opens on, and the ready-made comparisons.

/** @import { Program } from "./link.js" */

export const OPENING_EXAMPLE = `import torch

x = torch.arange(1, 7).view(2, 3)
xt = x.transpose(0, 1)
flat = xt.reshape(-1)`;

/** @param {string} method */
const flattening = (method) => `import torch

x = torch.arange(1, 7).view(2, 3)
xt = x.transpose(0, 1)
flat = xt.${method}(-1)`;

/** @param {string} call */
const tiling = (call) => `import torch

row = torch.tensor([[1, 2, 3]])
grid = row.${call}
row[0, 0] = 9
print(grid)`;

/** @param {string} link */
const linking = (link) => `import weakref
import numpy as np

class Variable:
    def __init__(self, data, creator=None):
        self.data = data
        self.creator = creator

class Square:
    def __call__(self, x):
        y = Variable(x.data ** 2, self)
        self.input = x
        self.output = ${link}
        return y

x = Variable(np.ones(10_000))
y = Square()(x)
y = None`;

/** @type {Record<string, [Program, Program]>} */
export const COMPARISONS = {
  view_reshape: [
    { title: "view", code: flattening("view") },
    { title: "reshape", code: flattening("reshape") },
  ],
  expand_repeat: [
    { title: "expand", code: tiling("expand(3, 3)") },
    { title: "repeat", code: tiling("repeat(3, 1)") },
  ],
  strong_weak: [
    { title: "self.output = y", code: linking("y") },
    { title: "self.output = weakref.ref(y)", code: linking("weakref.ref(y)") },
  ],
};
