import js from "@eslint/js";
import globals from "globals";

// People's text must stay text, so no script makes markup from a string.
const markup = ["innerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "createContextualFragment"];

export default [
  { ignores: ["target", ".plaza", ".plaza-cluster", "examples/typescript/built"] },
  js.configs.recommended,
  {
    files: ["web/assets/*.js"],
    languageOptions: { globals: globals.browser },
    rules: { "no-restricted-properties": ["error", ...markup.map((property) => ({ property }))] },
  },
  { files: ["tests/browser/**"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
  { files: ["infra/payments/tests/**"], languageOptions: { globals: globals.node } },
  {
    files: ["bench/k6/**"],
    languageOptions: { globals: { __ENV: "readonly", open: "readonly", console: "readonly" } },
  },
];
