import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { QueryResponseSchema } from "../src/gen/kerf/query/v1/query_pb";
import { CoverageSchema } from "../src/gen/kerf/query/v1/result_pb";
import { expect, shop, test } from "./fixtures";

const numbered = (count: number) => Array.from({ length: count }, (_, i) => `step ${i + 1}`);

test("plain words search every app, and a line leads to its trace and back", async ({ user, page }) => {
  await user.open("explore", shop);
  await user.editor.fill("Payment Timed Out");
  await page.keyboard.press("Enter");
  await expect(user.lines.first().locator("mark")).toHaveText("payment timed out");
  await page.keyboard.press("Escape");
  await page.keyboard.press("j");
  await expect(user.detail).toContainText("upstream");
  await user.expectAccessible();

  await user.link("Whole trace").click();
  await expect(user.lines).toHaveText([/order received/, /waiting for/, /pool exhausted/, /timed out/, /status=504/]);
  await page.goBack();
  await page.reload();
  await expect(user.detail).toContainText("payment timed out");
});

test("the editor completes labels, values and fields, and shows a mistake in place", async ({ user, page }) => {
  user.refusals.push(400);
  const complete = async (typed: string, option: string) => {
    await page.keyboard.type(typed);
    await page.getByRole("option", { name: option }).first().click();
  };
  await user.open("explore", shop);
  await user.editor.click();
  await complete("{serv", "service_name");
  await complete('="ed', "edge");
  await page.keyboard.press("End");
  await complete(" | logfmt | meth", "method");
  await complete('="P', "POST");
  await page.keyboard.press("Enter");
  await expect(user.editor).toHaveText('{service_name="edge"} | logfmt | method="POST"');
  await expect(user.lines.first()).toContainText("method=POST");

  await user.editor.fill('{service_name="edge"} |= "😀" | jsno');
  await user.button("Run").click();
  await expect(page.getByRole("alert")).toContainText("did you mean json");
  await expect(page.locator(".cm-lintRange-error")).toHaveText("jsno");
});

test("the histogram counts exactly the range, in any zone, and zooms by dragging", async ({ user, page }) => {
  const start = Date.UTC(2025, 2, 1, 12, 0, 7);
  const end = start + 3_600_000;
  await user.push(
    { app: "a" },
    [start - 1, start, start + 23_000, start + 1_800_000, end - 7000, end - 1, end].map((at) => ({ line: "x", at })),
  );
  await user.open("explore");
  await user.button("Last hour").click();
  await user.input("Time zone").selectOption("Asia/Tokyo");
  await user.input("From").fill("yesterday");
  await user.button("Apply").click();
  await expect(page.getByRole("alert")).toContainText("Write times as");
  await user.expectAccessible();
  await user.input("From").fill("2025-03-01 21:00:07");
  await user.input("To").fill("2025-03-01T13:00:07Z");
  await user.button("Apply").click();
  const histogram = page.getByRole("region", { name: "Histogram" });
  await expect(histogram).toContainText("5 lines");
  await expect(user.lines).toHaveCount(5);
  await expect(page.getByTitle("Show details").last()).toHaveText("03-01 21:00:07.000");

  const box = await histogram.locator(".u-over").boundingBox();
  if (!box) throw new Error("the chart is not drawn");
  await page.mouse.move(box.x + 0.3 * box.width, box.y + 20);
  await page.mouse.down();
  await page.mouse.move(box.x + 0.7 * box.width, box.y + 20, { steps: 3 });
  await page.mouse.up();
  await expect(user.lines).toHaveCount(1);
  await page.goBack();
  await expect(user.lines).toHaveCount(5);
});

test("an alert's link keeps its nanoseconds, and so its very window", async ({ user, page }) => {
  const at = Date.UTC(2025, 2, 1, 12);
  await user.push({ app: "a" }, [
    { line: "out", at },
    { line: "in", at: at + 60_000 },
    { line: "in", at: at + 60_000 },
  ]);
  await user.open("explore", { from: "2025-03-01T12:00:00.000000001Z", to: "2025-03-01T12:01:00.000000001Z" });
  await expect(user.lines).toHaveText(["in", "in"]);
  await expect(page.getByRole("region", { name: "Histogram" })).toContainText("2 lines");
});

test("the list goes on to its end, drawing only what is in sight", async ({ user, page }) => {
  await user.push({ app: "a" }, numbered(1500));
  await user.open("explore");
  await expect(user.lines.first()).toHaveText("step 1500");
  const list = page.getByRole("region", { name: "Log lines" });
  await expect(async () => {
    await list.evaluate((element) => element.scrollTo(0, element.scrollHeight));
    await expect(user.lines.last()).toHaveText("step 1", { timeout: 200 });
  }).toPass({ intervals: [50] });
  await expect(list).toContainText("That is all: 1,500 lines");
  expect(await user.lines.count()).toBeLessThan(100);

  await user.button("Download").click();
  expect(await user.download(user.button(/^Text/))).toBe(`${numbered(1500).join("\n")}\n`);
});

test("a stack trace is folded until it is asked for", async ({ user }) => {
  await user.push({ app: "a" }, ["Boom\n\tat one\n\tat two"]);
  await user.open("explore");
  await expect(user.lines).toHaveText(["+2 linesBoom"]);
  await user.button("+2 lines").click();
  await expect(user.lines).toContainText(["at two"]);
});

test("a live tail shows lines as they arrive, and holds still while one is open", async ({ user }) => {
  await user.push({ app: "a" }, ["first"]);
  await user.open("explore");
  await user.button("Live").click();
  await expect(user.lines).toHaveText(["first"]);
  await user.push({ app: "a" }, ["second"]);
  await expect(user.lines).toHaveText(["second", "first"]);
  await user.openLine("first");
  await user.push({ app: "a" }, ["third"]);
  await user.button("1 new line").click();
  await expect(user.lines).toHaveText(["third", "second", "first"]);
});

test("a field shows its values, filters, charts and is explained", async ({ user, page }) => {
  await user.push({ app: "a" }, ["status=200", "status=200", "status=200", "status=500"]);
  await user.open("explore");
  const fields = page.getByRole("complementary", { name: "Fields" });
  await user.button(/^status/, fields).click();
  await expect(fields.locator(".value").filter({ hasText: "200" })).toContainText("75%");
  await user.button("Exclude status = 200").click();
  await expect(user.lines).toHaveText(["status=500"]);
  await user.link("Explain").click();
  await expect(user.rowsOf("Stages")).toContainText(["logfmt", "status"]);
  await user.expectAccessible();

  await user.open("explore", { q: 'sum by (status) (count_over_time({app="a"} | logfmt [5m]))' });
  await expect(user.rowsOf("Series")).toHaveText([/status="200"3333/, /status="500"1111/]);
  await expect(page.getByText(/ms · .* scanned/)).toBeVisible();
  await user.expectAccessible();
});

test("a query is saved with its range, opened and deleted", async ({ user, page }) => {
  await user.push({ app: "a" }, ["wanted", "other"]);
  await user.open("explore", { q: '{app="a"} |= "wanted"', from: "now-6h" });
  await user.button("Saved queries").click();
  await user.input("Save this query as").fill("Mine");
  await user.button("Save").click();
  await expect(user.button("Delete Mine")).toBeVisible();
  await user.open("");
  await page.getByRole("link", { name: "Mine" }).click();
  await expect(user.lines).toHaveText(["wanted"]);
  await expect(user.button("Last 6 hours")).toBeVisible();
  await page.keyboard.press("s");
  await user.button("Delete Mine").click();
  await user.button("Delete", user.dialog).click();
  await expect(page.getByText("Saved queries are shared")).toBeVisible();
});

// One process is never partial, so the real answer is given the coverage that a cluster would add.
test("a partial or lagging result says so", async ({ user, page }) => {
  await page.route("**/kerf.query.v1.QueryService/Query", async (route) => {
    const message = fromBinary(QueryResponseSchema, await (await route.fetch()).body());
    message.coverage = create(CoverageSchema, { missing: ["eu-west"], completeUntil: { seconds: 1_700_000_000n } });
    await route.fulfill({
      contentType: "application/proto",
      body: Buffer.from(toBinary(QueryResponseSchema, message)),
    });
  });
  await user.open("explore");
  await expect(page.getByRole("status")).toHaveText([/Partial result.*eu-west/, /Lagging.*2023-11-14 22:13:20/]);
  await page.unrouteAll({ behavior: "ignoreErrors" });
});
