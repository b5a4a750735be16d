import { Keyboard } from "lucide-preact";
import { useState } from "preact/hooks";
import { useKeys } from "../lib/hooks";
import { Button } from "../ui/controls";
import { Dialog } from "../ui/overlays";

const shortcuts: [keys: string[], action: string][] = [
  [["/"], "Edit the query"],
  [["Enter"], "Run it"],
  [["Ctrl-Space"], "Complete a label, field or value"],
  [["Esc"], "Leave the editor, or close what is open"],
  [["r"], "Run again"],
  [["t"], "Choose the time range"],
  [["[", "]", "-"], "Earlier, later, zoom out"],
  [["j", "k"], "Open the next or previous line"],
  [["c"], "Show the lines around it"],
  [["l"], "Live tail"],
  [["w"], "Wrap lines"],
  [["f"], "Show or hide the fields"],
  [["s"], "Saved queries"],
];

export function Shortcuts() {
  const [open, setOpen] = useState(false);
  useKeys({ "?": () => setOpen(true) });
  return (
    <>
      <Button look="quiet" icon={Keyboard} label="Keyboard shortcuts" onClick={() => setOpen(true)} />
      {open && (
        <Dialog title="Keyboard shortcuts" onClose={() => setOpen(false)}>
          <dl class="shortcuts">
            {shortcuts.map(([keys, action]) => (
              <div key={action}>
                <dt>
                  {keys.map((key) => (
                    <kbd key={key}>{key}</kbd>
                  ))}
                </dt>
                <dd>{action}</dd>
              </div>
            ))}
          </dl>
        </Dialog>
      )}
    </>
  );
}
