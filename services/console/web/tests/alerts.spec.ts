import { expect, test } from "./fixtures";

test("a rule is made from a query, after a preview, and deleted", async ({ user, page }) => {
  const at = Date.now() - 30 * 60_000;
  await user.push(
    { app: "a" },
    ["boom 1", "boom 2", "fine"].map((line) => ({ line, at })),
  );
  await user.open("explore", { q: '{app="a"} |= "boom"' });
  await user.button("Alert on this query").click();
  await user.input("Fire above").fill("2");
  await expect(user.dialog).toContainText("would not have fired");
  await user.input("Fire above").fill("1");
  await expect(user.dialog).toContainText("would have fired 1 time");
  await user.input("Name").fill("Booms");
  await user.expectAccessible();
  await user.button("Create rule").click();
  await expect(user.rowsOf("Rules of console/Booms")).toContainText('|= "boom" [5m])) > 1');
  await user.button("Delete Booms").click();
  await user.button("Delete", user.dialog).click();
  await expect(page.getByText("No rules yet")).toBeVisible();
});

test("a firing alert leads to its lines", async ({ user, page, server }) => {
  await user.push({ app: "a" }, ["boom", "fine"]);
  const group = {
    namespace: "ops",
    name: "fast",
    interval: "1s",
    rules: [{ alert: "Boom", expr: 'sum(count_over_time({app="a"} |= "boom" [10m])) > 0' }],
  };
  const response = await page.request.post(`${server.url}/kerf.ruler.v1.RulerService/PutGroup`, {
    data: { group },
    headers: { "X-Scope-OrgID": user.tenant },
  });
  await expect(response).toBeOK();
  await user.open("alerts");
  await expect(user.rowsOf("Rules of ops/fast")).toContainText("firing");
  await user.expectAccessible();
  await user.link("Show the lines").click();
  await expect(user.lines).toHaveText(["boom"]);
});
