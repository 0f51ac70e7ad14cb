// Each folder of src/ may import only from those before it.
const LAYERS = [
  "support",
  "generated",
  "cluster",
  "drivers",
  "config",
  "state",
  "workloads",
  "groups",
  "status",
  "rpc",
  "server",
  "doctor",
  "testing",
  "cli",
];
const ENGINE_LAYERS = ["model", "match", "decide", "runtime"];
const DRIVER_LAYERS = ["kit", "built-in", "runtime"];

const oneWay = (root, layers) =>
  layers.slice(0, -1).map((layer, index) => ({
    name: "imports-run-one-way",
    from: { path: `^${root}/${layer}/` },
    to: { path: `^${root}/(${layers.slice(index + 1).join("|")})/` },
  }));

export default {
  forbidden: [
    { name: "no-circles", from: {}, to: { circular: true } },
    { name: "every-folder-has-a-layer", from: {}, to: { path: `^src/(?!(${LAYERS.join("|")})/)[^/]+/` } },
    ...oneWay("src", LAYERS),
    ...oneWay("src/groups", ENGINE_LAYERS),
    ...oneWay("src/drivers", DRIVER_LAYERS),
    {
      name: "engine-knows-no-transport",
      from: { path: "^src/groups/" },
      to: { path: "^src/(generated/|cluster/(?!types))" },
    },
    {
      name: "a-driver-keeps-to-its-folder",
      from: { path: "^src/drivers/built-in/([^/]+)/" },
      to: { path: "^src/drivers/built-in/(?!$1/)" },
    },
  ].map((rule) => ({ severity: "error", ...rule })),
  options: { includeOnly: "^src/", tsPreCompilationDeps: true },
};
