import { ChevronLeft, ChevronRight, Clock, ZoomOut } from "lucide-preact";
import { useState } from "preact/hooks";
import { plural } from "../lib/format";
import { useKeys } from "../lib/hooks";
import {
  defaultFrom,
  formatTime,
  localZone,
  parseTime,
  type Span,
  spanParams,
  spanProblem,
  useZone,
  zoomTo,
} from "../lib/time";
import { change, useParam } from "../lib/view";
import { Button, Form, Input, Select } from "./controls";
import { Popover } from "./overlays";
import { Problem } from "./status";

const presets = ["5m", "15m", "1h", "3h", "6h", "24h", "2d", "7d", "30d", "365d"].map((length) => `now-${length}`);
const unitNames: Record<string, string> = { s: "second", m: "minute", h: "hour", d: "day", w: "week" };

const isRelative = (text: string) => /^\s*now/i.test(text);

function show(text: string, zone: string): string {
  const ms = parseTime(text, zone);
  return isRelative(text) || Number.isNaN(ms) ? text : formatTime(ms, zone);
}

function describe(from: string, to: string, zone: string): string {
  const [, count, unit] = /^now-(\d+)([smhdw])$/.exec(from) ?? [];
  if (to === "now" && unit) return `Last ${plural(Number(count), unitNames[unit] ?? "").replace(/^1 /, "")}`;
  const [start, end] = [show(from, zone), show(to, zone)];
  return `${start} – ${start.slice(0, 11) === end.slice(0, 11) ? end.slice(11) : end}`;
}

export function TimePicker({ span }: { span: Span }) {
  const [from, to, zone] = [useParam("from") || defaultFrom, useParam("to") || "now", useZone()];
  const length = span.end - span.start;
  const half = Math.ceil(length / 2);
  const endAt = (end: number, width: number) => {
    const latest = Math.min(end, Math.max(Date.now(), span.end));
    zoomTo({ start: latest - width, end: latest });
  };
  const moves = {
    "[": () => endAt(span.end - half, length),
    "]": () => endAt(span.end + half, length),
    "-": () => endAt(span.end + half, 2 * length),
  };
  useKeys(moves);
  return (
    <div class="joined">
      <Button icon={ChevronLeft} label="Earlier" onClick={moves["["]} />
      <Popover
        icon={Clock}
        label="Time range"
        shortcut="t"
        text={describe(from, to, zone) + (zone === localZone ? "" : ` · ${zone}`)}
      >
        {(close) => <Panel from={from} to={to} zone={zone} close={close} key={zone} />}
      </Popover>
      <Button icon={ChevronRight} label="Later" onClick={moves["]"]} />
      <Button icon={ZoomOut} label="Zoom out" onClick={moves["-"]} />
    </div>
  );
}

function Panel({ from, to, zone, close }: { from: string; to: string; zone: string; close: () => void }) {
  const [typedFrom, setFrom] = useState(show(from, zone));
  const [typedTo, setTo] = useState(show(to, zone));
  const [problem, setProblem] = useState("");
  const pick = (range: { from: string; to: string }) => {
    change({ from: range.from === defaultFrom ? "" : range.from, to: range.to === "now" ? "" : range.to, live: "" });
    close();
  };
  const apply = () => {
    // What was not edited keeps its fraction of a second, and its side of a change of clocks.
    const start = typedFrom === show(from, zone) ? from : typedFrom.trim();
    const end = typedTo === show(to, zone) ? to : typedTo.trim();
    const span = { start: parseTime(start, zone), end: parseTime(end, zone) };
    setProblem(spanProblem(span));
    if (spanProblem(span)) return;
    const fixed = spanParams(span);
    pick({ from: isRelative(start) ? start : fixed.from, to: isRelative(end) ? end : fixed.to });
  };
  return (
    <div class="time-panel">
      <div class="menu">
        {presets.map((preset) => (
          <Button
            key={preset}
            look="quiet"
            pressed={preset === from && to === "now"}
            onClick={() => pick({ from: preset, to: "now" })}
          >
            {describe(preset, "now", zone)}
          </Button>
        ))}
      </div>
      <Form onSubmit={apply}>
        <Input label="From" mono value={typedFrom} onInput={setFrom} />
        <Input label="To" mono value={typedTo} onInput={setTo} hint="2026-03-01 12:00, now, or now-90m" />
        <Problem error={problem} />
        <Button submit look="primary">
          Apply
        </Button>
        <Select
          label="Time zone"
          value={zone}
          options={[...new Set([localZone, "UTC", zone, ...Intl.supportedValuesOf("timeZone")])]}
          name={(name) => (name === localZone ? `${name} (this browser)` : name)}
          onChange={(tz) => change({ tz: tz === localZone ? "" : tz })}
        />
      </Form>
    </div>
  );
}
