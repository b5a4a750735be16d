// Builds ../dist, which Go embeds. The same sources and lock file give the same bytes.
import { build } from "esbuild";
import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";

const out = "../dist";
rmSync(out, { recursive: true, force: true });
cpSync("static", out, { recursive: true });

const { metafile } = await build({
  entryPoints: ["src/main.tsx"],
  outdir: out,
  bundle: true,
  minify: true,
  format: "esm",
  target: ["chrome123", "firefox125", "safari17.5"],
  legalComments: "none",
  banner: { js: "// Generated from services/console/web. Its libraries' licenses are in licenses.txt." },
  metafile: true,
});

const folders = Object.keys(metafile.inputs).flatMap(
  (path) => /.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? [],
);
const notices = [...new Set(folders)].sort().map((folder) => {
  const { name, version, license } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
  const file = readdirSync(folder).find((entry) => /^licen[cs]e/i.test(entry));
  const text = file ? readFileSync(`${folder}/${file}`, "utf8").replaceAll("\r", "").trim() : "";
  return `${name} ${version} (${license})\n\n${text}\n`;
});
writeFileSync(`${out}/licenses.txt`, notices.join(`\n${"-".repeat(80)}\n`));
