-- hmem.kernel_scenario: a scenario from a table that describes launches. `hmem new` and
-- `hmem capture` write such tables, so variants, checks and tuning exist once, here.
local Sources = require "hmem.launch.source_axis"
local Variant = require "hmem.launch.variant"
local declarations = require "hmem.launch.declaration"
local kernel_case = require "hmem.launch.kernel_case"
local scenarios = require "hmem.run.scenario"
local sweep = require "hmem.launch.sweep"

---@class hmem.KernelScenario: hmem.Scenario
---@field launch_table table what the script gave
---@field original fun(n?: integer): hmem.Variant that of its first kernel
---@field variant fun(params: table<string, hmem.Value>): hmem.Variant see Instance.open
---@field resolve fun(params: table<string, hmem.Value>): hmem.ResolvedVariant

---@param spec table see docs/kernel-scenarios.md
---@return hmem.KernelScenario
return function(spec)
  local declaration = declarations.new(spec)
  local sources = Sources.new(declaration)
  local axes, baseline = sweep.axes(declaration, sources)
  local function variant_of(params)
    return Variant.new(declaration, sources, params)
  end
  local scenario = scenarios.new {
    name = declaration.name,
    summary = spec.summary,
    cold = spec.cold,
    dirty = spec.dirty,
    axes = axes,
    baseline = baseline,
    run = function(case, params)
      kernel_case.run(case, variant_of(params))
    end,
  }
  ---@cast scenario hmem.KernelScenario
  scenario.launch_table, scenario.variant = spec, variant_of
  function scenario.sweep(asked, device, options, for_search)
    local request = { axes = scenario.axes, asked = asked, device = device, options = options }
    request.for_search = for_search
    return sweep.cases(declaration, sources, request)
  end
  function scenario.prepare(case)
    kernel_case.prepare(case, variant_of(case.params))
  end
  function scenario.original(n)
    return variant_of({ kernel = declaration.workloads[1].name, n = n }):original()
  end
  function scenario.resolve(params)
    return variant_of(params):resolve()
  end
  return scenario
end
