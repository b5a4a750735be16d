import { Tabs, useTab } from "../ui/Table";
import { Edits } from "./Edits";
import { Nodes } from "./Nodes";
import { Retention } from "./Retention";
import { Settings } from "./Settings";
import { Tokens } from "./Tokens";
import { Usage } from "./Usage";

const sections = { Usage, Settings, Retention, Tokens, Edits, Nodes };
const tabs = ["Usage", "Settings", "Retention", "Tokens", "Edits", "Nodes"] as const;

export function Admin() {
  const Section = sections[useTab(tabs)];
  return (
    <div class="page">
      <div class="page-head">
        <h1>Admin</h1>
      </div>
      <Tabs names={tabs} />
      <Section />
    </div>
  );
}
