import { CircleAlert, type LucideIcon, TriangleAlert } from "lucide-preact";
import type { ComponentChildren } from "preact";
import type { Coverage, Stats } from "../gen/kerf/query/v1/result_pb";
import { formatBytes, formatElapsed, plural } from "../lib/format";
import type { Loaded } from "../lib/hooks";
import { formatStamp, millis, useZone } from "../lib/time";
import { Text } from "./Text";

export function Problem({ error }: { error?: string }) {
  if (!error) return null;
  return (
    <div class={`notice error ${error.includes("\n") ? "mono" : ""}`} role="alert">
      <CircleAlert aria-hidden="true" />
      <p>
        <Text>{error}</Text>
      </p>
    </div>
  );
}

export function Warning({ children }: { children: ComponentChildren }) {
  return (
    <div class="notice warn" role="status">
      <TriangleAlert aria-hidden="true" />
      <p>{children}</p>
    </div>
  );
}

/** Says what a result lacks, if anything. */
export function CoverageNotice({ coverage }: { coverage?: Pick<Coverage, "missing" | "completeUntil"> }) {
  const zone = useZone();
  if (!coverage) return null;
  const { missing, completeUntil } = coverage;
  return (
    <>
      {missing.length > 0 && (
        <Warning>
          <b>Partial result.</b> No answer from {missing.join(", ")}.
        </Warning>
      )}
      {completeUntil && (
        <Warning>
          <b>Lagging.</b> Lines that arrived after {formatStamp(completeUntil, zone)} may be missing.
        </Warning>
      )}
    </>
  );
}

export function Cost({ stats }: { stats?: Stats }) {
  if (!stats) return null;
  return (
    <span
      class="cost"
      title={`${plural(stats.rowsScanned, "line")} scanned; ${formatBytes(stats.storedBytesRead)} read from storage`}
    >
      {formatElapsed(millis(stats.elapsed))} · {formatBytes(stats.lineBytesScanned)} scanned
    </span>
  );
}

export function Empty({
  icon: Icon,
  title,
  children,
}: {
  icon: LucideIcon;
  title: string;
  children?: ComponentChildren;
}) {
  return (
    <div class="empty">
      <Icon aria-hidden="true" />
      <h2>{title}</h2>
      {children}
    </div>
  );
}

/** A thin bar that appears only if the wait is long enough to notice. */
export function Busy({ when }: { when: boolean }) {
  return <div class="busy-track">{when && <div class="busy" role="progressbar" aria-label="Loading" />}</div>;
}

/** Shows what was loaded, or why it was not. */
export function Await<T>({ of, children }: { of: Loaded<T>; children: (data: T) => ComponentChildren }) {
  return (
    <>
      <Busy when={of.loading} />
      <Problem error={of.error} />
      {of.data !== undefined && children(of.data)}
    </>
  );
}

export type Tone = "error" | "warn" | "good" | "plain";

export function Badge({ tone = "plain", children }: { tone?: Tone; children: ComponentChildren }) {
  return <span class={`badge ${tone}`}>{children}</span>;
}

export function Tile({ name, children }: { name: string; children: ComponentChildren }) {
  return (
    <div class="tile">
      <dt>{name}</dt>
      <dd>{children}</dd>
    </div>
  );
}
