// The demo city, from the real binary on its own servers.

import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { chmod, mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";

const PLAZA = resolve(import.meta.dirname, "../../..", process.env.CARGO_TARGET_DIR || "target", "debug/plaza");

export async function startSite(model, ownFlags = ["--demo"]) {
  const dir = await mkdtemp(join(tmpdir(), "plaza-browser-"));
  // As root, the servers run as another user.
  await chmod(dir, 0o755);
  const flags = [
    ...ownFlags,
    "--json",
    "--listen=127.0.0.1:0",
    "--rate-limit-scale=100",
    "--webhook-networks=127.0.0.1",
  ];
  const isOthers = ([name]) => name.startsWith("PLAZA_") && name !== "PLAZA_SERVERS_PATH";
  const env = Object.fromEntries(Object.entries(process.env).filter((variable) => !isOthers(variable)));
  const child = spawn(PLAZA, ["up", `--dir=${dir}`, ...flags, `--llm-url=${model.url}`, "--llm-model=stand-in"], {
    cwd: dir,
    env,
  });
  const site = { log: "", seen: 0 };
  child.stderr.on("data", (text) => (site.log += text));
  const ended = once(child, "exit");
  const [line] = await Promise.race([once(createInterface(child.stdout), "line"), ended]);
  if (typeof line !== "string") throw new Error(`plaza up ended:\n${site.log}`);
  const { url, admin } = JSON.parse(line);

  const caller = (token) => async (method, path, body) => {
    const headers = { "Plaza-Position": site.seen, ...(token && { Authorization: `Bearer ${token}` }) };
    const response = await fetch(`${url}/v1${path}`, { method, headers, body: JSON.stringify(body) });
    site.seen = Math.max(site.seen, Number(response.headers.get("Plaza-Position")));
    if (!response.ok) throw new Error(`${method} ${path}: ${await response.text()}`);
    return response.status === 204 ? null : response.json();
  };
  const account = async (path, login, more) => {
    const { token, user } = await caller()("POST", path, { ...login, ...more });
    return { ...login, token, id: user.id, call: caller(token) };
  };
  return Object.assign(site, {
    url,
    dir,
    admin: await account("/auth/sessions", admin),
    user: (name) => account("/users", { username: randomUUID(), password: "long enough" }, { name }),
    /** With an owner of its own. */
    async place(name) {
      const [{ id }, owner] = [
        await site.admin.call("POST", "/places", { name, category: "cafe" }),
        await site.user("Owner"),
      ];
      await site.admin.call("PUT", `/places/${id}/staff/${owner.id}`, { role: "owner" });
      const voucher = (fields) =>
        owner.call("POST", "/vouchers", { place_id: id, title: "Two teas", price: 990, currency: "CNY", ...fields });
      return { id, owner, voucher };
    },
    async stop() {
      child.kill();
      await ended;
      await rm(dir, { recursive: true, force: true });
    },
  });
}
