-- What hmem.optimize returns and optimize.json holds. docs/optimize.md describes each field.
local core = require "hmem.core"
local diff = require "hmem.optimize.diff"
local lists = require "hmem.base.lists"
local wording = require "hmem.output.optimization"

local document = {}

---@class hmem.OptimizedSize
---@field global integer[]
---@field ratio number in the replay
---@field changes hmem.RewriteChange[]
---@field serves_others boolean it also changes launches with other sizes or scalars

---@class hmem.OptimizedKernel
---@field name string
---@field share? number of all the kernels' time, before the changes
---@field changes string[]
---@field sizes hmem.OptimizedSize[]
---@field ratio? number
---@field low? number
---@field high? number
---@field verdict? string
---@field reason? string
---@field reason_code? hmem.LeftAlone
---@field largest_difference? number
---@field checked_only? boolean its changes are used only for launches like those of a checking run
---@field scenario? string
---@field file? string the winning source of a scenario's kernel

---@class hmem.Optimization
---@field hmem_version string
---@field kernels hmem.OptimizedKernel[]
---@field diff string
---@field directory? string
---@field status? integer of the program
---@field interrupted? boolean
---@field rounds? integer
---@field kernel_time? hmem.TimeComparison
---@field wall_time? hmem.TimeComparison
---@field staged_transfers? hmem.TimeComparison
---@field time_spent? table<string, integer> as in the profile

---@return hmem.Optimization
function document.new()
  return { hmem_version = core.version, kernels = {}, diff = "" }
end

---@param kernel hmem.OptimizedKernel
---@param code hmem.LeftAlone
---@param detail? string
function document.leave_alone(kernel, code, detail)
  kernel.changes, kernel.sizes, kernel.largest_difference, kernel.checked_only = {}, {}, nil, nil
  kernel.reason_code, kernel.reason = code, wording.reason(code, detail)
end

---@param outcome hmem.RewriteOutcome
---@return boolean
local function serves_others(outcome)
  local last = outcome.alternatives[#outcome.alternatives]
  return not (outcome.has_loose_math or last.is_checked or lists.find(last.ids, "constants"))
end

---@param name string
---@param share? number
---@param outcomes hmem.RewriteOutcome[] of its sizes, the costliest first
---@return hmem.OptimizedKernel
function document.kernel(name, share, outcomes)
  local kernel = { name = name, share = share, changes = {}, sizes = {} }
  for _, outcome in ipairs(outcomes) do
    if outcome.reason == "race" or outcome.reason == "results_vary" then
      document.leave_alone(kernel, outcome.reason)
      return kernel
    elseif outcome.alternatives then
      for _, change in ipairs(outcome.changes) do
        lists.add_once(kernel.changes, change.id)
      end
      table.insert(kernel.sizes, {
        global = outcome.original.global,
        ratio = outcome.ratio,
        changes = outcome.changes,
        serves_others = serves_others(outcome),
      })
      if outcome.has_loose_math or outcome.alternatives[#outcome.alternatives].is_checked then
        kernel.checked_only = true
      end
      if outcome.difference then
        kernel.largest_difference = math.max(kernel.largest_difference or 0, outcome.difference)
      end
    end
  end
  if not kernel.changes[1] then
    local first = outcomes[1] or { reason = "interrupted" }
    document.leave_alone(kernel, first.reason, first.detail or wording.obstacles(first.obstacles))
  end
  return kernel
end

---@param kernel hmem.OptimizedKernel
---@param comparison? hmem.Comparison
function document.judge(kernel, comparison)
  for _, field in ipairs { "ratio", "low", "high", "verdict" } do
    kernel[field] = comparison and comparison[field]
  end
end

---A winner as a unified diff, under the lines that say when it holds and how to launch it.
---@param outcome hmem.RewriteOutcome
---@param name string of the file
---@return string
function document.patch(outcome, name)
  local header = wording.conditions(outcome):gsub("[^\n]*\n", "# %0")
  return header .. diff.unified(outcome.file, name, outcome.edited) .. "\n"
end

return document
