import { Compass, Moon, Sun } from "lucide-preact";
import type { FunctionComponent } from "preact";
import { useErrorBoundary, useLayoutEffect } from "preact/hooks";
import { Admin } from "../admin/Admin";
import { Alerts } from "../alerts/Alerts";
import { Explore } from "../explore/Explore";
import { messageOf, mustSignIn, token, tokenApi } from "../lib/api";
import { useLoad } from "../lib/hooks";
import { useStore } from "../lib/store";
import { isDark, toggleTheme } from "../lib/theme";
import { type Page, pageLink, usePage, useParam } from "../lib/view";
import { Start } from "../start/Start";
import { Button } from "../ui/controls";
import { Empty, Problem } from "../ui/status";
import { Account } from "./Account";
import { Session } from "./session";
import { Shortcuts } from "./Shortcuts";
import { SignIn } from "./SignIn";

const pages: { path: Page; title: string; Content: FunctionComponent }[] = [
  { path: "", title: "Apps", Content: Start },
  { path: "explore", title: "Explore", Content: Explore },
  { path: "alerts", title: "Alerts", Content: Alerts },
  { path: "admin", title: "Admin", Content: Admin },
];

export function App() {
  const [path, tenant, dark] = [usePage(), useParam("tenant"), useStore(isDark)];
  const [secret, locked] = [useStore(token), useStore(mustSignIn)];
  // The page does not wait for this, so that its own calls go out at once.
  // eslint-disable-next-line hooks/exhaustive-deps -- the token and the tenant go in the call's headers
  const session = useLoad((signal) => tokenApi.whoAmI({}, { signal }), [secret, tenant]);
  const page = pages.find((other) => other.path === path);
  useLayoutEffect(() => {
    document.title = `${page?.title ?? "Not found"} · Kerf`;
  }, [page]);
  return (
    <Session.Provider value={session.data}>
      <header class="top">
        <a class="brand" href={pageLink("")}>
          <img src="assets/icon.svg" alt="" />
          Kerf
        </a>
        {!locked && (
          <nav class="tabs" aria-label="Pages">
            {pages.map((other) => (
              <a key={other.path} href={pageLink(other.path)} aria-current={other === page && "page"}>
                {other.title}
              </a>
            ))}
          </nav>
        )}
        <span class="push" />
        {!locked && <Account key={tenant} />}
        <span class="minor">
          <Shortcuts />
        </span>
        <Button
          look="quiet"
          icon={dark ? Sun : Moon}
          label={dark ? "Light theme" : "Dark theme"}
          onClick={toggleTheme}
        />
      </header>
      <Main key={`${tenant} ${path}`} Content={locked ? SignIn : (page?.Content ?? NotFound)} />
    </Session.Provider>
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
