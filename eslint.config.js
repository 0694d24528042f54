import js from "@eslint/js";
import globals from "globals";

const MARKUP_SINKS = ["innerHTML", "outerHTML", "insertAdjacentHTML"];

export default [
  { ignores: ["static/vendor/", "**/.venv/", "dist/"] },
  js.configs.recommended,
  {
    rules: {
      eqeqeq: ["error", "always", { null: "ignore" }],
      "prefer-const": "error",
      "no-eval": "error",
      "no-unused-vars": ["error", { argsIgnorePattern: "^_" }],
      "no-restricted-properties": [
        "error",
        ...MARKUP_SINKS.map((property) => ({ property, message: "Users' text must stay text: build elements." })),
      ],
    },
  },
  { files: ["static/**", "tests/browser/**", "benchmarks/**"], languageOptions: { globals: globals.browser } },
  { files: ["scripts/**", "tests/static/**"], languageOptions: { globals: globals.node } },
];
