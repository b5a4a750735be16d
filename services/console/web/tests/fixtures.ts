import { AxeBuilder } from "@axe-core/playwright";
import { test as base, expect, type Locator, type Page } from "@playwright/test";
import { readFile } from "node:fs/promises";
import { type Server, withServer } from "./server";

export { expect };

/** The tenant that holds the sample logs. Tests only read it. */
export const shop = { tenant: "default" };

type Line = string | { line: string; at?: number; metadata?: Record<string, string> };

/** A user of the console, with a tenant of their own. */
export class User {
  /** The HTTP statuses that the test provokes. The browser logs each as an error. */
  readonly refusals: number[] = [];

  constructor(
    readonly page: Page,
    readonly server: Server,
    readonly tenant: string,
  ) {}

  async open(path: string, params: Record<string, string> = {}) {
    await this.page.goto(
      `${this.server.url}/ui/${path}?${new URLSearchParams({ tenant: this.tenant, ...params }).toString()}`,
    );
  }

  /** Lines without a time are a microsecond apart, and a minute old. */
  async push(labels: Record<string, string>, lines: Line[]) {
    const start = BigInt(Date.now() - 60_000) * 1_000_000n;
    const values = lines.map((item, i) => {
      const { line, at, metadata = {} } = typeof item === "string" ? { line: item } : item;
      return [String(at ? BigInt(at) * 1_000_000n : start + BigInt(i * 1000)), line, metadata];
    });
    const response = await fetch(`${this.server.url}/loki/api/v1/push`, {
      method: "POST",
      headers: { "Content-Type": "application/json", "X-Scope-OrgID": this.tenant },
      body: JSON.stringify({ streams: [{ stream: labels, values }] }),
    });
    expect(await response.text()).toBe("");
  }

  button(name: string | RegExp, within: Page | Locator = this.page) {
    return within.getByRole("button", { name, exact: true });
  }

  link(name: string) {
    return this.page.getByRole("link", { name, exact: true });
  }

  input(name: string) {
    return this.page.getByLabel(name, { exact: true });
  }

  rowsOf(table: string) {
    return this.page.getByRole("table", { name: table, exact: true }).locator("tbody tr");
  }

  /** The text of each line that the list has drawn. */
  get lines() {
    return this.page.getByRole("region", { name: "Log lines" }).locator(".text");
  }

  get editor() {
    return this.page.locator(".cm-content");
  }

  get detail() {
    return this.page.getByRole("complementary", { name: "Line details" });
  }

  get dialog() {
    return this.page.getByRole("dialog");
  }

  async openLine(text: string) {
    await this.page.getByRole("listitem").filter({ hasText: text }).first().getByTitle("Show details").click();
    await expect(this.detail.locator("pre")).toContainText(text);
  }

  async download(button: Locator): Promise<string> {
    const [file] = await Promise.all([this.page.waitForEvent("download"), button.click()]);
    return readFile(await file.path(), "utf8");
  }

  async expectClipboard(text: string) {
    await expect.poll(() => this.page.evaluate(() => navigator.clipboard.readText())).toBe(text);
  }

  /** No serious finding in the light theme, nor of contrast in the dark one. */
  async expectAccessible() {
    const axe = () =>
      new AxeBuilder({ page: this.page }).options({ resultTypes: ["violations"], preload: false }).setLegacyMode();
    const audit = async (checks: AxeBuilder) => {
      const { violations } = await checks.analyze();
      const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
      expect(
        serious.flatMap(({ id, nodes }) =>
          nodes.slice(0, 3).map((node) => `${id}: ${node.html} ${node.failureSummary ?? ""}`),
        ),
      ).toEqual([]);
    };
    await audit(axe());
    await this.page.emulateMedia({ colorScheme: "dark" });
    await expect(this.page.locator("html")).toHaveCSS("color-scheme", "dark");
    await audit(axe().withRules("color-contrast"));
    await this.page.emulateMedia({ colorScheme: "light" });
    await expect(this.page.locator("html")).toHaveCSS("color-scheme", "light");
  }
}

export const test = base.extend<{ user: User; server: Server }, { shared: Server }>({
  shared: [
    // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from its pattern
    async ({}, provide) => {
      await withServer(async (server) => {
        await server.command("demo");
        await provide(server);
      });
    },
    { scope: "worker" },
  ],
  server: ({ shared }, provide) => provide(shared),

  // Every test fails on an error in the browser's console, which breaches of the content policy are, or on a call elsewhere.
  user: async ({ page, server }, provide, { testId, repeatEachIndex }) => {
    const user = new User(page, server, `t${testId.slice(-10)}${repeatEachIndex}`);
    const errors: string[] = [];
    page.on("pageerror", (error) => errors.push(error.stack ?? error.message));
    page.on("console", (message) => {
      const expected = user.refusals.some((status) => message.text().includes(`responded with a status of ${status}`));
      if (message.type() === "error" && !expected) errors.push(`${message.text()} ${message.location().url}`);
    });
    page.on("request", (request) => request.url().includes(server.url) || errors.push(`called ${request.url()}`));
    await provide(user);
    expect(errors).toEqual([]);
  },
});
