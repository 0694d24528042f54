// Bundles each library in scripts/libraries/ into static/vendor/, where the page imports it.

import { copyFile, readdir } from "node:fs/promises";
import { build } from "esbuild";

const outdir = "static/vendor";
const libraries = await readdir("scripts/libraries");

await build({
  entryPoints: libraries.map((file) => `scripts/libraries/${file}`),
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
  outdir,
});

// An entry only re-exports, so it is also the bundle's type declaration.
for (const file of libraries) await copyFile(`scripts/libraries/${file}`, `${outdir}/${file.replace(".js", ".d.ts")}`);
