// Usage: npm run speed -- URL
// Measures an Explore address of a running server: the time to its first lines and histogram,
// then the frames of scrolling once 100,000 lines are loaded.
import { chromium } from "@playwright/test";
import { execFileSync } from "node:child_process";

const executablePath = process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
const browser = await chromium.launch({ executablePath });
const page = await browser.newPage({ viewport: { width: 1440, height: 860 } });

await page.addInitScript(() => {
  window.drawn = new Promise((resolve) => {
    const look = () =>
      document.querySelector(".line") && document.querySelector(".histogram canvas")
        ? resolve(performance.now())
        : requestAnimationFrame(look);
    look();
  });
});
for (let visit = 1; visit <= 5; visit++) {
  await page.goto(process.argv[2]);
  console.log(`visit ${visit}: lines and histogram after ${Math.round(await page.evaluate(() => window.drawn))} ms`);
}

const { lines, frames } = await page.evaluate(async () => {
  const list = document.querySelector(".lines");
  const frame = () => new Promise(requestAnimationFrame);
  const loaded = () => Math.round(list.firstChild.offsetHeight / list.querySelector(".line").offsetHeight);
  while (loaded() < 100_000 && !list.lastChild.textContent.startsWith("That is all")) {
    list.scrollTop = list.scrollHeight;
    await frame();
  }
  list.scrollTop = list.scrollHeight / 2;
  await new Promise((resolve) => setTimeout(resolve, 1000));
  const frames = [];
  for (let last = await frame(); frames.length < 300; last += frames.at(-1)) {
    list.scrollTop += 60;
    frames.push((await frame()) - last);
  }
  return { lines: loaded(), frames: frames.sort((a, b) => a - b) };
});
console.log(
  `scrolling ${lines} lines: a frame takes ${frames[150].toFixed(1)} ms, and ${frames[285].toFixed(1)} ms at the 95th percentile`,
);
await browser.close();
