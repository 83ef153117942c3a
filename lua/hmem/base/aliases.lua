-- The module names that released scripts require, and where each module is now. A name that starts
-- with "lib." is one of the bundled scenarios' helpers, in scenarios/lib/.
---@type table<string, string>
return {
  ["hmem.findings.contrasts"] = "hmem.results.findings.contrasts",
  ["hmem.findings.sweep"] = "hmem.results.findings.sweep",
  ["hmem.output.units"] = "hmem.base.units",
  ["hmem.run.stats"] = "hmem.results.stats",
}
