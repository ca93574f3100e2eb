import { tmpdir } from "node:os";
import { join } from "node:path";

export default {
  // One site serves them all, and a busy machine may be slow.
  workers: 1,
  timeout: 240_000,
  expect: { timeout: 30_000 },
  forbidOnly: true,
  reporter: "list",
  outputDir: join(tmpdir(), "plaza-browser-results"),
};
