import { useLayoutEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import { formatShort, formatValue } from "../lib/format";
import { useLatest } from "../lib/hooks";
import { useStore } from "../lib/store";
import { isDark, resolveColor } from "../lib/theme";
import { day, formatTime, minute, second, type Span, useZone } from "../lib/time";
import { Text } from "./Text";

export interface Line {
  name: string;
  /** The name of a colour in the style sheet. */
  color: string;
  values: (number | null)[];
}

export interface Plot {
  span: Span;
  times: number[];
  lines: Line[];
  /** If set, the lines are stacked bars of this width, which begin at their times. */
  barWidth?: number;
  threshold?: number;
}

export const seriesColor = (i: number) => `series-${i % 8}`;

export function Swatch({ color }: { color: string }) {
  return <i class="swatch" style={{ background: `var(--${color})` }} />;
}

/** Each bar reaches from zero to the top of its stack, and the lower ones are drawn over it. */
function stacked({ times, lines }: Plot): Line[] {
  let below = times.map(() => 0);
  return lines.map((line) => ({ ...line, values: (below = below.map((n, i) => n + (line.values[i] ?? 0))) })).reverse();
}

function axes(zone: string): uPlot.Axis[] {
  const common = {
    stroke: resolveColor("muted"),
    font: "11px Inter, system-ui, sans-serif",
    ticks: { show: false },
    gap: 4,
  };
  const tick = (ms: number, step: number) => {
    const text = formatTime(ms, zone);
    if (step >= day || text.endsWith("00:00:00")) return text.slice(5, 10);
    if (step < second) return `${text.slice(14)}.${String(ms % second).padStart(3, "0")}`;
    return text.slice(11, step < minute ? 19 : 16);
  };
  return [
    {
      ...common,
      size: 22,
      space: 80,
      grid: { show: false },
      values: (_u, ticks, _axis, _space, step) => ticks.map((ms) => tick(ms, step)),
    },
    {
      ...common,
      size: 46,
      space: 26,
      grid: { stroke: resolveColor("line"), width: 1 },
      values: (_u, ticks) => ticks.map(formatShort),
    },
  ];
}

function seriesOf(line: Line, { barWidth, times }: Plot): uPlot.Series {
  const color = resolveColor(line.color);
  if (barWidth) {
    return {
      fill: color,
      width: 0,
      points: { show: false },
      paths: uPlot.paths.bars?.({ align: 1, size: [0.86, Infinity] }),
    };
  }
  // A value between two gaps has no line to lie on.
  const lone = times.flatMap((_, i) =>
    line.values[i] != null && line.values[i - 1] == null && line.values[i + 1] == null ? [i] : [],
  );
  return { stroke: color, width: 1.5, points: { show: true, size: 4, fill: color, filter: () => lone } };
}

function drawThreshold(u: uPlot, value: number) {
  const { ctx, bbox } = u;
  const y = u.valToPos(value, "y", true);
  ctx.save();
  ctx.strokeStyle = resolveColor("error");
  ctx.lineWidth = devicePixelRatio;
  ctx.setLineDash([5, 4]);
  ctx.stroke(new Path2D(`M${bbox.left} ${y}h${bbox.width}`));
  ctx.restore();
}

/** What was dragged over, widened to whole bars. */
function selected(u: uPlot, { barWidth = 1 }: Plot): Span {
  const at = (x: number) => u.posToVal(x, "x") / barWidth;
  return {
    start: Math.floor(at(u.select.left)) * barWidth,
    end: Math.ceil(at(u.select.left + u.select.width)) * barWidth,
  };
}

interface Hover {
  index: number;
  x: number;
  flip: boolean;
}

interface Props {
  plot: Plot;
  label: string;
  height: number;
  onZoom?: (span: Span) => void;
}

export function Chart({ plot, label, height, onZoom }: Props) {
  const root = useRef<HTMLDivElement>(null);
  const [hover, setHover] = useState<Hover>();
  const [zone, dark, zoom] = [useZone(), useStore(isDark), useLatest(onZoom)];

  useLayoutEffect(() => {
    const element = root.current;
    if (!element) return;
    const { span, times, barWidth, threshold } = plot;
    const lines = barWidth ? stacked(plot) : plot.lines;
    const point = (u: uPlot) => {
      const { left = -1, idx } = u.cursor;
      const index = barWidth ? Math.floor((u.posToVal(left, "x") - (times[0] ?? 0)) / barWidth) : idx;
      setHover(
        left < 0 || index == null ? undefined : { index, x: left + u.over.offsetLeft, flip: left > u.width / 2 },
      );
    };
    const options: uPlot.Options = {
      width: element.clientWidth,
      height,
      ms: 1,
      padding: [8, 16, 0, 0],
      tzDate: (ms) => uPlot.tzDate(new Date(ms), zone),
      legend: { show: false },
      cursor: {
        y: false,
        points: { show: false },
        drag: { x: Boolean(zoom.current), y: false, setScale: false, dist: 4 },
      },
      scales: {
        x: { range: [Math.min(span.start, barWidth ? (times[0] ?? Infinity) : Infinity), span.end] },
        y: {
          range: (_u, min, max) => [
            Math.min(0, min, threshold ?? 0) * 1.08,
            Math.max(max, threshold ?? 0, 0) * 1.08 || 1,
          ],
        },
      },
      axes: axes(zone),
      series: [{}, ...lines.map((line) => seriesOf(line, plot))],
      hooks: {
        setCursor: [point],
        setSelect: [(u) => u.select.width > 0 && zoom.current?.(selected(u, plot))],
        draw: [(u) => threshold === undefined || drawThreshold(u, threshold)],
      },
    };
    const chart = new uPlot(options, [times, ...lines.map((line) => line.values)], element);
    const observer = new ResizeObserver(() => chart.setSize({ width: element.clientWidth, height }));
    observer.observe(element);
    return () => {
      observer.disconnect();
      chart.destroy();
    };
  }, [plot, height, zone, dark, zoom]);

  return (
    <div class="chart" style={{ height: `${height}px` }}>
      <div ref={root} role="img" aria-label={label} />
      {hover && <Tooltip plot={plot} zone={zone} {...hover} />}
    </div>
  );
}

const tooltipLines = 10;

function Tooltip({ plot, zone, index, x, flip }: Hover & { plot: Plot; zone: string }) {
  const time = plot.times[index];
  if (time === undefined) return null;
  const rows = plot.lines.flatMap((line) =>
    line.values[index] == null ? [] : [{ ...line, value: line.values[index] }],
  );
  if (!plot.barWidth) rows.sort((a, b) => b.value - a.value);
  return (
    <div class={`tooltip ${flip ? "flip" : ""}`} style={{ left: `${x}px` }}>
      <b>{formatTime(time, zone)}</b>
      {rows.slice(0, tooltipLines).map(({ name, color, value }) => (
        <div class="row">
          <Swatch color={color} />
          <span class="clip grow">
            <Text>{name}</Text>
          </span>
          <b>{formatValue(value)}</b>
        </div>
      ))}
      {rows.length > tooltipLines && <span class="muted">and {rows.length - tooltipLines} more</span>}
    </div>
  );
}
