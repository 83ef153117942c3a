-- The module names that released scripts require, and where each module is now. A name that starts
-- with "lib." is one of the bundled scenarios' helpers, in scenarios/lib/.
---@type table<string, string>
return {
  ["hmem.check"] = "hmem.base.validate",
  ["hmem.devices"] = "hmem.device",
  ["hmem.errors"] = "hmem.base.errors",
  ["hmem.files"] = "hmem.base.files",
  ["hmem.findings.contrasts"] = "hmem.results.findings.contrasts",
  ["hmem.findings.sweep"] = "hmem.results.findings.sweep",
  ["hmem.integers"] = "hmem.base.integers",
  ["hmem.json"] = "hmem.base.json",
  ["hmem.lists"] = "hmem.base.lists",
  ["hmem.output.units"] = "hmem.base.units",
  ["hmem.paths"] = "hmem.base.paths",
  ["hmem.run.stats"] = "hmem.results.stats",
  ["hmem.spaces"] = "lib.released.spaces",
  ["hmem.spaces.bandwidth"] = "lib.released.bandwidth",
  ["hmem.spaces.experiments"] = "lib.experiments",
  ["hmem.spaces.levels"] = "lib.cache_levels",
  ["hmem.text"] = "hmem.base.text",
  ["hmem.workloads.handover"] = "lib.released.handover",
  ["hmem.workloads.histogram"] = "lib.released.histogram",
  ["hmem.workloads.linked"] = "lib.released.linked",
  ["hmem.workloads.pipeline"] = "lib.released.pipeline",
  ["hmem.workloads.steps_by_hand"] = "lib.steps_by_hand",
  ["hmem.workloads.triad"] = "lib.released.triad",
}
