import { type LucideIcon, X } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { useAction, useKeys } from "../lib/hooks";
import { Button, Form } from "./controls";
import { Problem } from "./status";

interface PopoverProps {
  icon: LucideIcon;
  label: string;
  text?: string;
  look?: "quiet";
  shortcut?: string;
  children: (close: () => void) => ComponentChildren;
}

/** A button that opens a panel under itself. */
export function Popover({ text, shortcut, children, ...button }: PopoverProps) {
  const [open, setOpen] = useState(false);
  const root = useRef<HTMLDivElement>(null);
  const close = () => {
    setOpen(false);
    root.current?.querySelector("button")?.focus();
  };
  useKeys(shortcut ? { [shortcut]: () => setOpen(true) } : {});
  useLayoutEffect(() => {
    if (!open) return;
    root.current?.querySelector<HTMLElement>(".popover")?.focus();
    const leave = (event: Event) => root.current?.contains(event.target as Node) || setOpen(false);
    const events = ["pointerdown", "focusin"];
    for (const name of events) addEventListener(name, leave);
    return () => events.forEach((name) => removeEventListener(name, leave));
  }, [open]);
  const onKeyDown = (event: KeyboardEvent) => {
    if (!open || event.key !== "Escape") return;
    event.preventDefault();
    close();
  };
  return (
    <div class="anchor" ref={root} onKeyDown={onKeyDown}>
      <Button {...button} expanded={open} onClick={() => setOpen(!open)}>
        {text}
      </Button>
      {open && (
        <div class="popover" role="group" aria-label={button.label} tabIndex={-1}>
          {children(close)}
        </div>
      )}
    </div>
  );
}

interface DialogProps {
  title: string;
  wide?: boolean;
  onClose: () => void;
  children: ComponentChildren;
}

/** A modal dialog, open for as long as it is rendered. */
export function Dialog({ title, wide, onClose, children }: DialogProps) {
  const ref = useRef<HTMLDialogElement>(null);
  const id = useId();
  useLayoutEffect(() => {
    const [dialog, opener] = [ref.current, document.activeElement];
    dialog?.showModal();
    return () => {
      dialog?.close();
      if (opener instanceof HTMLElement) opener.focus({ preventScroll: true });
    };
  }, []);
  return (
    <dialog ref={ref} class={wide ? "wide" : ""} aria-labelledby={id} onCancel={onClose}>
      <div class="dialog-head">
        <h2 id={id}>{title}</h2>
        <Button look="quiet" icon={X} label="Close" onClick={onClose} />
      </div>
      {children}
    </dialog>
  );
}

interface FormDialogProps extends DialogProps {
  verb: string;
  danger?: boolean;
  disabled?: boolean;
  /** The dialog closes if this succeeds, and otherwise shows why not. */
  onSubmit: () => Promise<unknown>;
}

export function FormDialog({ verb, danger, disabled, onSubmit, children, ...dialog }: FormDialogProps) {
  const action = useAction();
  return (
    <Dialog {...dialog}>
      <Form onSubmit={() => action.run(() => onSubmit().then(dialog.onClose))}>
        {children}
        <Problem error={action.error} />
        <div class="row end">
          <Button onClick={dialog.onClose}>Cancel</Button>
          <Button submit look={danger ? "danger" : "primary"} disabled={action.busy || disabled}>
            {verb}
          </Button>
        </div>
      </Form>
    </Dialog>
  );
}

interface ConfirmProps {
  icon: LucideIcon;
  /** What will be done, as "Revoke ci". */
  label: string;
  verb: string;
  onConfirm: () => Promise<unknown>;
  children: ComponentChildren;
}

/** A button that asks before it does what cannot be undone. */
export function ConfirmButton({ icon, label, verb, onConfirm, children }: ConfirmProps) {
  const [asking, setAsking] = useState(false);
  return (
    <>
      <Button look="quiet" icon={icon} label={label} onClick={() => setAsking(true)} />
      {asking && (
        <FormDialog title={`${label}?`} verb={verb} danger onSubmit={onConfirm} onClose={() => setAsking(false)}>
          <p>{children}</p>
        </FormDialog>
      )}
    </>
  );
}
