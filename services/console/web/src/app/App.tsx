import { Compass, Moon, Sun } from "lucide-preact";
import type { FunctionComponent } from "preact";
import { useErrorBoundary, useLayoutEffect } from "preact/hooks";
import { Explore } from "../explore/Explore";
import { messageOf } from "../lib/api";
import { useStore } from "../lib/store";
import { isDark, toggleTheme } from "../lib/theme";
import { type Page, pageLink, usePage, useParam } from "../lib/view";
import { Start } from "../start/Start";
import { Button } from "../ui/controls";
import { Empty, Problem } from "../ui/status";
import { Shortcuts } from "./Shortcuts";

const pages: { path: Page; title: string; Content: FunctionComponent }[] = [
  { path: "", title: "Apps", Content: Start },
  { path: "explore", title: "Explore", Content: Explore },
];

export function App() {
  const [path, tenant, dark] = [usePage(), useParam("tenant"), useStore(isDark)];
  const page = pages.find((other) => other.path === path);
  useLayoutEffect(() => {
    document.title = `${page?.title ?? "Not found"} · Kerf`;
  }, [page]);
  return (
    <>
      <header class="top">
        <a class="brand" href={pageLink("")}>
          <img src="assets/icon.svg" alt="" />
          Kerf
        </a>
        <nav class="tabs" aria-label="Pages">
          {pages.map((other) => (
            <a key={other.path} href={pageLink(other.path)} aria-current={other === page && "page"}>
              {other.title}
            </a>
          ))}
        </nav>
        <span class="push minor">
          <Shortcuts />
        </span>
        <Button
          look="quiet"
          icon={dark ? Sun : Moon}
          label={dark ? "Light theme" : "Dark theme"}
          onClick={toggleTheme}
        />
      </header>
      <Main key={`${tenant} ${path}`} Content={page?.Content ?? NotFound} />
    </>
  );
}

function Main({ Content }: { Content: FunctionComponent }) {
  const [error] = useErrorBoundary(reportError) as [unknown, unknown];
  return (
    <main>
      {error ? <Problem error={`This page failed, and needs reloading: ${messageOf(error)}`} /> : <Content />}
    </main>
  );
}

function NotFound() {
  return (
    <Empty icon={Compass} title="There is no such page">
      <a href={pageLink("")}>See the apps</a>
    </Empty>
  );
}
