import type { PageGroup } from "../http/page-types.js";
import { describeAge } from "../wording.js";
import { element, svgElement, type Child } from "./dom.js";

const WIDTH = 400;
const HEIGHT = 100;
const SHORTEST_SPAN_MS = 30_000;
const LONGEST_SPAN_MS = 24 * 3_600_000;

/** Ready members as an area and the target as a line, between the group's limits. */
export function sizeChart({ history, minSize, maxSize }: PageGroup, now: number): Child[] {
  const span = Math.min(Math.max(now - (history[0]?.at ?? now), SHORTEST_SPAN_MS), LONGEST_SPAN_MS);
  const samples = history.filter((_, index) => (history[index + 1]?.at ?? now) >= now - span);
  const peak = Math.max(1, minSize, ...samples.flatMap(({ target, ready }) => [target, ready]));
  // A generous maximum would flatten everything else.
  const top = Math.max(peak, maxSize <= peak * 5 ? maxSize : peak * 2);
  const x = (at: number): string => (Math.min(Math.max(0, 1 - (now - at) / span), 1) * WIDTH).toFixed(1);
  const y = (size: number): string => (HEIGHT - (size / top) * HEIGHT).toFixed(1);
  const steps = (key: "target" | "ready"): string =>
    samples.map((sample, index) => `${index ? "H" : "M"}${x(sample.at)}${index ? "V" : " "}${y(sample[key])}`).join("");

  const chart = svgElement("svg", {
    viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
    preserveAspectRatio: "none",
    role: "img",
    "aria-label": `Size over the last ${describeAge(span)}, on a scale from 0 to ${top}`,
  });
  const draw = (kind: string, d: string): void => chart.append(svgElement("path", { class: kind, d }));
  draw("axis", `M0 0V${HEIGHT}H${WIDTH}`);
  if (maxSize <= top) draw("limit", `M0 ${y(maxSize)}H${WIDTH}`);
  if (samples[0]) {
    draw("area", `${steps("ready")}H${WIDTH}V${HEIGHT}H${x(samples[0].at)}Z`);
    draw("target", `${steps("target")}H${WIDTH}`);
  }
  if (minSize > 0) draw("limit", `M0 ${y(minSize)}H${WIDTH}`);
  const scale = element("div", "scale", element("span", "", String(top)), element("span", "", "0"));
  const keys = element("span", "keys", element("i", "target"), "target", element("i", "area"), "ready");
  return [scale, chart, element("figcaption", "", `${describeAge(span)} ago`, keys, "now")];
}
