import { expect, shop, test } from "./fixtures";
import { withServer } from "./server";

test("usage and nodes are listed", async ({ user }) => {
  await user.open("admin", shop);
  await expect(user.rowsOf("Usage by app").filter({ hasText: "payments" })).toContainText("kB");
  await user.expectAccessible();
  await user.link("Nodes").click();
  await expect(user.rowsOf("Nodes")).toHaveText([/gateway.*up/]);
  await expect(user.rowsOf("Partitions").first()).toBeVisible();
  await user.expectAccessible();
});

test("quotas and retention are changed", async ({ user, page }) => {
  await user.open("admin", { tab: "settings" });
  await user.button("Add an app").click();
  await user.input("App").fill("web");
  await user.input("Bytes a day").fill("lots");
  await user.button("Save").click();
  await expect(page.getByRole("alert")).toContainText("not a size");
  await user.input("Bytes a day").fill("1.5 gb");
  await user.button("Save").click();
  await expect(user.rowsOf("App settings")).toHaveText([/web.*1500 MB/]);
  await user.button("Change limits").click();
  await user.input("Queries at once").fill("40");
  await user.button("Save").click();
  await expect(user.rowsOf("Limits")).toContainText("40");
  await user.expectAccessible();

  await user.link("Retention").click();
  await user.button("Change retention").click();
  await user.button("Add a rule for some streams").click();
  await user.input("Streams").fill('{env="dev"}');
  await user.input("Keep for").fill("7d");
  await user.input("Keep all other streams for").fill("30d");
  await user.button("Apply").click();
  await expect(user.rowsOf("Retention rules")).toHaveText(['{env="dev"}7d', "All others30d"]);
});

test("a secret is redacted, but only as it was previewed", async ({ user }) => {
  await user.push({ app: "a" }, ["password=hunter2"]);
  await user.open("admin", { tab: "edits" });
  await user.button("New edit").click();
  await user.input("Lines").fill('{app="a"}');
  await user.input("Find").fill("hunter");
  await user.button("Preview").click();
  await expect(user.rowsOf("Preview")).toContainText("password=[redacted]2");
  await user.input("Find").fill("hunter2");
  await expect(user.button("Apply")).toBeDisabled();
  await user.button("Preview").click();
  await expect(user.button("Apply to 1 line")).toBeEnabled();
  await user.expectAccessible();
  await user.button("Apply to 1 line").click();
  await expect(user.rowsOf("Edits")).toContainText("Redact text");
  await user.link("Explore").click();
  await expect(user.lines).toHaveText(["password=[redacted]"]);
});

// The first token locks a server, so this test has its own.
// eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from its pattern
const alone = test.extend({ server: ({}, provide) => withServer(provide) });

alone("tokens are made, signed in with and revoked", async ({ user, page, server }) => {
  user.refusals.push(401, 403);
  const create = async (name: string) => {
    await user.button("New token").click();
    await user.input("Name").fill(name);
    await user.button("Create token").click();
    const secret = await user.dialog.locator("pre").innerText();
    await user.button("Close").click();
    await expect(user.rowsOf("Tokens").filter({ hasText: name })).toContainText("active");
    return secret;
  };
  const signIn = async (secret: string) => {
    await user.input("Token").fill(secret);
    await user.button("Sign in").click();
  };
  const signOut = async () => {
    await page.getByTitle("Tenant and sign-in").click();
    await user.button("Sign out").click();
  };
  await user.push({ app: "a" }, ["private"]);
  await user.open("admin", { tab: "tokens" });
  const [root, reader] = [await create("root"), await create("reader")];
  await user.expectAccessible();

  await signOut();
  await page.goto(server.url);
  await signIn("wrong");
  await expect(page.getByRole("alert")).toBeVisible();
  await user.expectAccessible();
  await signIn(reader);
  await user.link("Explore").click();
  await expect(user.lines).toHaveText(["private"]);
  await user.link("Admin").click();
  await expect(page.getByRole("alert")).toContainText("admin");

  await signOut();
  await signIn(root);
  await user.link("Tokens").click();
  await user.button("Revoke reader").click();
  await user.button("Revoke", user.dialog).click();
  await expect(user.rowsOf("Tokens").filter({ hasText: "reader" })).toContainText("revoked");
});
