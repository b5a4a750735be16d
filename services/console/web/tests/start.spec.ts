import { expect, shop, test } from "./fixtures";

test("a newcomer loads the samples and finds the incident's cause without LogQL", async ({ user, page }) => {
  await user.open("");
  await expect(page.getByRole("heading", { name: "No logs yet" })).toBeVisible();
  await user.expectAccessible();
  await user.button("Load sample logs").click();
  await expect(user.rowsOf("Apps")).toHaveCount(6);
  await user.expectAccessible();

  await user.rowsOf("Apps").filter({ hasText: "payments" }).getByRole("link", { name: "What changed?" }).click();
  const patterns = user.rowsOf("Patterns");
  await expect(patterns.filter({ hasText: "connection pool exhausted" }).first()).toContainText("new");
  await expect(patterns.filter({ hasText: "charge captured" }).last()).toContainText("%");
  await user.expectAccessible();
  await user.button("Show these lines", patterns.filter({ hasText: /^1(new|rare)warn/ })).click();
  await expect(user.lines.filter({ hasText: "DB_POOL_SIZE is no longer read" })).toHaveCount(1);
});

test("the root leads a browser to the console, whose first load is under 400 KB", async ({ user, page, server }) => {
  await page.goto(server.url);
  await expect(user.rowsOf("Apps")).toHaveCount(6);
  const bytes = await page.evaluate(() =>
    [...performance.getEntriesByType("navigation"), ...performance.getEntriesByType("resource")]
      .map((entry) => (entry as PerformanceResourceTiming).transferSize)
      .reduce((a, b) => a + b),
  );
  expect(bytes).toBeGreaterThan(100_000);
  expect(bytes).toBeLessThan(400_000);
  expect(await (await fetch(server.url)).json()).toHaveProperty("version.number");
});

test("old logs are not mistaken for none", async ({ user }) => {
  await user.push({ app: "old" }, [{ line: "last week", at: Date.now() - 7 * 86_400_000 }]);
  await user.open("");
  await user.link("Go to the newest logs").click();
  await user.link("old").click();
  await expect(user.lines).toHaveText(["last week"]);
});

test("no page is wider than a phone", async ({ user, page }) => {
  await page.setViewportSize({ width: 390, height: 800 });
  const landmarks = { "": "Error share", explore: " lines", alerts: "No rules yet", admin: "Bytes in" };
  for (const [path, text] of Object.entries(landmarks)) {
    await user.open(path, shop);
    await expect(page.getByText(text).first()).toBeVisible();
    const widths = await page.locator("header, main").evaluateAll((parts) => parts.map((part) => part.scrollWidth));
    expect(widths, path).toEqual([390, 390]);
  }
});

test("the chosen theme is remembered", async ({ user, page }) => {
  await user.open("alerts");
  await user.button("Dark theme").click();
  await page.reload();
  await expect(page.locator("html")).toHaveCSS("color-scheme", "dark");
});
