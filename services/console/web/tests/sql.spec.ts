import { expect, shop, test } from "./fixtures";

test("SQL gives a table, a chart and a plan, and shows a mistake in place", async ({ user, page }) => {
  user.refusals.push(400);
  await user.open("sql", shop);
  await expect(user.rowsOf("Rows").first()).toHaveText(/^edgeinfo\d+$/);
  await user.expectAccessible();
  await user.link("Chart").click();
  await expect(user.rowsOf("Bars").first()).toContainText("edge · info");
  await user.link("The newest lines").click();
  await expect(user.rowsOf("Rows")).toHaveCount(100);
  await user.link("Errors each minute").click();
  await expect(user.rowsOf("Series").filter({ hasText: "payments" })).toHaveCount(1);
  await user.link("Explain").click();
  await expect(page.getByRole("region", { name: "Plan" })).toContainText(/scan/i);

  await user.editor.fill("SELECT app\nFROM logs WHERE ORDER BY 1");
  await page.keyboard.press("Control+Enter");
  await expect(page.locator(".cm-lintRange-error")).toHaveText("ORDER");
});

test("field case U1: big numbers keep every digit in SQL, and its CSV holds no formula", async ({ user }) => {
  await user.push({ app: "a" }, [`{"order":9007199254740993,"note":"=1+1,\\"x\\""}`]);
  await user.open("sql", { q: `SELECT "order"::BIGINT AS id, -1 AS n, note FROM logs` });
  await expect(user.rowsOf("Rows").getByRole("cell")).toHaveText(["9007199254740993", "-1", '=1+1,"x"']);
  expect(await user.download(user.button("Download every row as CSV"))).toBe(
    `id,n,note\r\n9007199254740993,-1,"'=1+1,""x"""\r\n`,
  );
});
