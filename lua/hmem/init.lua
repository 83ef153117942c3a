-- `require "hmem"`: the API of api.lua, and each command as a function from options to a document.
-- A command's folder loads on its first call, as most scripts need none.

---@class hmem
local hmem = require "hmem.api"

local core = require "hmem.core"

-- api.lua lies below output/, so the rows that it gives have their doubts as codes only.
local measure = hmem.run
hmem.run = core.public(function(scenario, options)
  local document = measure(scenario, options)
  for _, row in ipairs(document.benchmarks) do
    require("hmem.output.doubts").add_notes(row)
  end
  return document
end)

---Judges each case of `after` against the same case of `before`.
---@param before hmem.ResultSource
---@param after hmem.ResultSource
---@param options? hmem.CompareOptions
---@return hmem.Judgement
function hmem.compare(before, after, options)
  return require "hmem.results.compare"(before, after, options)
end

---@param options? hmem.AdviseOptions
---@return hmem.Results
function hmem.advise(options)
  return require "hmem.advise"(options)
end

---@param command string[] the program and its arguments
---@param options? hmem.CaptureOptions
---@return hmem.Profile
---@return string? path of the profile
function hmem.capture(command, options)
  return require "hmem.capture"(command, options)
end

---@param directory string what `hmem capture` wrote
---@param command? string[] the program and its arguments; nil with `export`
---@param options? hmem.ApplyOptions
---@return hmem.ApplyReport
function hmem.apply(directory, command, options)
  return require "hmem.apply"(directory, command, options)
end

---@param subject string|string[] a kernel scenario's path, or a program and its arguments
---@param options? hmem.OptimizeOptions
---@return hmem.Optimization
function hmem.optimize(subject, options)
  return require "hmem.optimize"(subject, options)
end

---@param script string a kernel scenario's path
---@param options? hmem.ExplainOptions
---@return hmem.Results
function hmem.explain(script, options)
  return require "hmem.explain"(script, options)
end

---@param options? hmem.DoctorOptions
---@return hmem.DoctorReport
function hmem.doctor(options)
  return require "hmem.doctor"(options)
end

---@param script string a path or a bundled name
---@param options? hmem.TuneOptions
---@return hmem.Results
function hmem.tune(script, options)
  return require "hmem.tune"(script, options)
end

for _, name in ipairs { "compare", "capture", "apply", "optimize", "explain", "tune" } do
  hmem[name] = core.public(hmem[name])
end

-- luaopen_hmem loads this file as "hmem.init", and both names must give one table.
package.loaded.hmem, package.loaded["hmem.init"] = hmem, hmem

return hmem
