import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { promisify } from "node:util";

const binary = process.env.KERF_BINARY ?? resolve(import.meta.dirname, "../../../../bin/kerf");

export interface Server {
  url: string;
  /** Runs a command of the kerf binary against this server. */
  command: (...args: string[]) => Promise<unknown>;
}

/** Runs the real binary on a free port and an empty folder, for as long as `work` takes. */
export async function withServer(work: (server: Server) => Promise<void>) {
  const folder = await mkdtemp(join(tmpdir(), "kerf-console-"));
  const child = spawn(binary, ["serve", "--data-dir", join(folder, "data"), "--listen", "127.0.0.1:0"]);
  const exited = once(child, "exit");
  let output = "";
  const listening = new Promise<string>((found, failed) => {
    const read = (chunk: Buffer) => {
      output += chunk.toString();
      const url = /listening on (http:\S+)\s/.exec(output)?.[1];
      if (url) found(url);
    };
    child.stdout.on("data", read);
    child.stderr.on("data", read);
    exited.then(() => failed(new Error(`the server ended:\n${output}`)), failed);
  });
  try {
    const url = await listening;
    while (!(await fetch(`${url}/ready`)).ok) await new Promise((wake) => setTimeout(wake, 50));
    await work({ url, command: (...args) => promisify(execFile)(binary, [...args, "--addr", url]) });
  } finally {
    child.kill("SIGKILL");
    await exited;
    await rm(folder, { recursive: true });
  }
}
