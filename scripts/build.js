// Writes static/vendor/: a bundle for each entry in scripts/libraries/, and the player that exported files carry.

import { copyFile, readdir } from "node:fs/promises";
import { resolve } from "node:path";
import { build } from "esbuild";

const outdir = "static/vendor";
const common = { bundle: true, minify: true, target: "es2022", outdir };

const libraries = await readdir("scripts/libraries");
await build({ ...common, format: "esm", entryPoints: libraries.map((file) => `scripts/libraries/${file}`) });

// An entry only re-exports, so it is also the bundle's type declaration.
for (const file of libraries) await copyFile(`scripts/libraries/${file}`, `${outdir}/${file.replace(".js", ".d.ts")}`);

/** @type {import("esbuild").Plugin} */
const loadFromWithin = {
  name: "load-from-within",
  setup(bundler) {
    bundler.onResolve({ filter: /\/loading\.js$/ }, () => ({ path: resolve("static/offline/loading.js") }));
  },
};

await build({
  ...common,
  format: "iife",
  plugins: [loadFromWithin],
  entryPoints: [
    { in: "static/offline/main.js", out: "offline" },
    { in: "static/offline/style.css", out: "offline" },
    { in: "static/views/graph/worker.js", out: "offline-worker" },
  ],
});
