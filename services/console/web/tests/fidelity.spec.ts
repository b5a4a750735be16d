import { expect, test } from "./fixtures";

const order = "9007199254740993";
const orders = [`{"order":${order}}`, `{"order":9007199254740992}`];

test("field case U1: big numbers keep every digit in Explore", async ({ user }) => {
  await user.push({ app: "a" }, orders);
  await user.open("explore");
  await expect(user.lines).toHaveText(orders.toReversed());
  await user.openLine(order);
  await expect(user.detail.getByRole("definition").first()).toHaveText(order);
  await user.button("Copy order").click();
  await user.expectClipboard(order);
  await user.button("Copy the line").click();
  await user.expectClipboard(`{"order":${order}}`);
  await user.button(`Include order = ${order}`).click();
  await expect(user.lines).toHaveText([`{"order":${order}}`]);
  await user.button("Download").click();
  expect(JSON.parse(await user.download(user.button(/^JSON/)))).toMatchObject({ line: orders[0], parsed: { order } });
});

test("field case U2: context keeps the order of lines that share a timestamp", async ({ user }) => {
  const steps = (from: number, to: number) => Array.from({ length: to - from + 1 }, (_, i) => `step ${from + i}`);
  const at = Date.now() - 60_000;
  await user.push(
    { app: "a" },
    steps(1, 40).map((line) => ({ line, at })),
  );
  await user.open("explore", { q: "step 17" });
  await user.openLine("step 17");
  await user.button("Lines around").click();
  await user.input("Lines each way").selectOption("3");
  const lines = user.dialog.locator(".text");
  await expect(lines).toHaveText(steps(14, 20));
  await expect(user.dialog.locator("[aria-current=true] .text")).toHaveText("step 17");
  await user.button("Load older").click();
  await expect(lines).toHaveText(steps(11, 20));
  await user.button("Load newer").click();
  await expect(lines).toHaveText(steps(11, 23));
  await user.expectAccessible();
});

test("markup, quotes and escape codes stay text, and filter as they are", async ({ user, page }) => {
  const odd = `<img src=x onerror=alert(1)></script>"'\`\\ $& {{.a}} \u001b[31m\u202e`;
  const shown = odd.replace("\u001b", "\\x1b").replace("\u202e", "\\u202e");
  await user.push({ app: odd }, [
    { line: JSON.stringify({ "<b>k</b>": odd, by: "me" }), metadata: { note: odd } },
    `raw ${odd}`,
  ]);
  await user.push({ app: "plain" }, ["other"]);
  await user.open("");
  await user.link(shown).click();
  await expect(user.lines).toHaveText([`raw ${shown}`, /<b>k<\/b>/]);

  const filters = {
    "Include _b_k__b_": [/<b>k/],
    "Exclude note": [/other/, /raw/],
    "Include by": [/<b>k/],
    "Exclude app": [/other/],
  };
  for (const [name, expected] of Object.entries(filters)) {
    await user.open("explore");
    await user.openLine("<b>k</b>");
    await expect(user.detail.getByRole("definition").first()).toHaveText(shown);
    await expect(page.locator("main img[src], main script")).toHaveCount(0);
    await user.button(new RegExp(`^${name} =`), user.detail).click();
    await expect(user.lines).toHaveText(expected);
  }
});

test("a regex that would stall a browser's own engine is highlighted at once", async ({ user }) => {
  await user.push({ app: "a" }, [`${"a".repeat(80)}! end`]);
  await user.open("explore", { q: '{app="a"} |~ "(a+)+$|end"' });
  await expect(user.lines.locator("mark")).toHaveText(["end"]);
});
