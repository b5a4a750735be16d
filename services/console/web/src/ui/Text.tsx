/** Control codes, and characters that hide or reorder text. Tabs and newlines are left to the layout. */
// eslint-disable-next-line no-control-regex -- finding them is the point
const unseen = /([\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ufeff])/;

function spell(character: string): string {
  const code = character.charCodeAt(0).toString(16);
  return code.length > 2 ? `\\u${code.padStart(4, "0")}` : `\\x${code.padStart(2, "0")}`;
}

/** Other people's text, with nothing in it hidden. */
export function Text({ children }: { children: string }) {
  if (!unseen.test(children)) return <>{children}</>;
  return <>{children.split(unseen).map((part, i) => (i % 2 ? <span class="control">{spell(part)}</span> : part))}</>;
}

export function Labels({ of, except }: { of: Record<string, string>; except?: string }) {
  return (
    <span class="chips">
      {Object.keys(of)
        .filter((name) => name !== except)
        .sort()
        .map((name) => (
          <span class="chip mono" key={name}>
            <span class="muted">{name}=</span>
            <Text>{of[name] ?? ""}</Text>
          </span>
        ))}
    </span>
  );
}
