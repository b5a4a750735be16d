import { Check, Copy, type LucideIcon } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useId, useState } from "preact/hooks";
import { useInterval } from "../lib/hooks";

interface ButtonProps {
  icon?: LucideIcon;
  /** Names a button that has only an icon, and is its tooltip. */
  label?: string;
  look?: "primary" | "quiet" | "danger";
  submit?: boolean;
  pressed?: boolean;
  expanded?: boolean;
  disabled?: boolean;
  onClick?: () => void;
  children?: ComponentChildren;
}

export function Button({ icon: Icon, label, look, submit, pressed, expanded, children, ...rest }: ButtonProps) {
  return (
    <button
      type={submit ? "submit" : "button"}
      class={`button ${look ?? ""} ${children ? "" : "square"}`}
      title={label}
      aria-label={children ? undefined : label}
      aria-pressed={pressed}
      aria-expanded={expanded}
      {...rest}
    >
      {Icon && <Icon aria-hidden="true" />}
      {children && <span>{children}</span>}
    </button>
  );
}

/** The clipboard API is missing on pages served over plain HTTP, where the older command still works. */
async function copy(text: string) {
  if (isSecureContext) return navigator.clipboard.writeText(text);
  const fill = (event: ClipboardEvent) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  addEventListener("copy", fill, { once: true });
  // eslint-disable-next-line @typescript-eslint/no-deprecated -- it has no successor there
  document.execCommand("copy");
}

export function CopyButton({ text, label, icon = Copy }: { text: string; label: string; icon?: LucideIcon }) {
  const [done, setDone] = useState(false);
  useInterval(() => setDone(false), done ? 1200 : 0);
  return (
    <Button
      look="quiet"
      icon={done ? Check : icon}
      label={label}
      onClick={() => void copy(text).then(() => setDone(true))}
    />
  );
}

export function Snippet({ text, label }: { text: string; label: string }) {
  return (
    <div class="snippet">
      <pre>{text}</pre>
      <CopyButton text={text} label={`Copy ${label}`} />
    </div>
  );
}

interface InputProps {
  label: string;
  value: string;
  onInput: (value: string) => void;
  hint?: string;
  placeholder?: string;
  required?: boolean;
  autofocus?: boolean;
  mono?: boolean;
  secret?: boolean;
}

export function Input({ label, onInput, hint, mono, secret, ...rest }: InputProps) {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      <input
        id={id}
        {...(secret ? { type: "password" } : { type: "text" })}
        class={mono ? "mono" : ""}
        autocomplete="off"
        spellcheck={false}
        aria-describedby={hint && `${id}-hint`}
        onInput={(event) => onInput(event.currentTarget.value)}
        {...rest}
      />
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

interface SelectProps<T> {
  label: string;
  value: T;
  options: readonly T[];
  name?: (option: T) => string;
  onChange: (value: T) => void;
}

export function Select<T extends string>({ label, value, options, name = String, onChange }: SelectProps<T>) {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      <select id={id} value={value} onChange={(event) => onChange(event.currentTarget.value as T)}>
        {options.map((option) => (
          <option key={option} value={option}>
            {name(option)}
          </option>
        ))}
      </select>
    </div>
  );
}

export function Checkbox({
  label,
  checked,
  onChange,
}: {
  label: string;
  checked: boolean;
  onChange: (on: boolean) => void;
}) {
  return (
    <label class="checkbox">
      <input type="checkbox" checked={checked} onChange={(event) => onChange(event.currentTarget.checked)} />
      {label}
    </label>
  );
}

export function Form({
  onSubmit,
  class: name = "form",
  children,
}: {
  onSubmit: () => void;
  class?: string;
  children: ComponentChildren;
}) {
  return (
    <form
      class={name}
      onSubmit={(event) => {
        event.preventDefault();
        onSubmit();
      }}
    >
      {children}
    </form>
  );
}
