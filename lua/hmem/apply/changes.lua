-- Finds how a capture's scenarios now differ from what the application launched. It loads the
-- user's scripts and builds their kernels, so it runs in a worker.
local errors = require "hmem.base.errors"
local files = require "hmem.base.files"
local lists = require "hmem.base.lists"
local recipe = require "hmem.capture.recipe"
local scripts = require "hmem.run.script"
local text = require "hmem.base.text"
local device_named = require("hmem.capture.worker").device_named

local changes = {}

---@class hmem.Change
---@field kernel hmem.ProfiledKernel
---@field params table<string, hmem.Value> of the row that checks it
---@field device { index: integer, name: string }
---@field summary string
---@field conditions string words that a launch must have; empty if it holds for any
---@field global string these three are empty where they stay the application's
---@field group string
---@field scratch string
---@field file? string the code to build, if the application's own will not do
---@field options string

---@param before string words
---@param after string
---@return string[] # those that are new
local function new_words(before, after)
  local words = {}
  for word in after:gmatch "%S+" do
    words[#words + 1] = not (" " .. before .. " "):find(" " .. word .. " ", 1, true) and word or nil
  end
  return words
end

---@param captured hmem.Recipe
---@param now hmem.Recipe
---@return string[] # how they differ, in words
local function differences(captured, now)
  local found = { now.code ~= captured.code and "the edited source" or nil }
  for _, field in ipairs { "macros", "options" } do
    local words = text.join(new_words(captured[field], now[field]), " ")
    found[#found + 1] = now[field] ~= captured[field]
        and (words ~= "" and words or "other " .. field)
      or nil
  end
  for _, field in ipairs { "global", "group", "offset" } do
    found[#found + 1] = now[field] ~= captured[field] and field .. "=" .. now[field] or nil
  end
  return found
end

---@param kernel hmem.ProfiledKernel
---@param now hmem.Recipe
local function check_interface(kernel, now)
  local captured = kernel.captured --[[@as hmem.Recipe]]
  for place = 1, math.max(#captured.arguments, #now.arguments) do
    if now.arguments[place] ~= captured.arguments[place] then
      errors.runtime(
        "%s: the application gives argument %d as `%s`, and the scenario as `%s`; `apply` cannot change arguments",
        kernel.scenario,
        place,
        captured.arguments[place] or "nothing",
        now.arguments[place] or "nothing"
      )
    end
  end
  if now.offset ~= captured.offset then
    errors.runtime("%s: `apply` cannot change a launch's offset", kernel.scenario)
  end
end

---An edit and compiler options hold for any launch. A work-group size holds for the sizes that were
---replayed, and a macro or a global size only for the same whole-number arguments too.
---@param captured table
---@param now hmem.Recipe
---@return string
local function conditions_of(captured, now)
  for _, field in ipairs { "macros", "global", "group", "scratch" } do
    if now[field] ~= captured[field] then
      return ("global=%s group=%s"):format(captured.global, captured.group)
    end
  end
  return ""
end

---@param kernel hmem.ProfiledKernel
---@param device hmem.Device
---@param resolved hmem.ResolvedVariant
---@param file string where its code may go
---@return table? # some fields of a hmem.Change; nil if it is the application's own launch
local function change_of(kernel, device, resolved, file)
  local captured = assert(kernel.captured)
  local spec, launch = resolved.program, resolved.launches[1]
  if resolved.launches[2] or launch.kernel ~= kernel.name then
    errors.runtime("%s: `apply` needs it to make one launch, of %s", kernel.scenario, kernel.name)
  elseif not differences(captured, recipe.outline(spec, launch))[1] then
    return nil
  end
  local program = device:program(spec)
  local built <close> = program:kernel(kernel.name)
  local now = recipe.of(spec, launch, built)
  check_interface(kernel, now)
  local summary = text.join(differences(captured, now))
  local needs_build = now.code ~= captured.code
    or now.macros ~= captured.macros
    or now.options ~= captured.options
  if needs_build and program:text() then
    files.replace(file, program:text() --[[@as string]])
  end
  local function if_changed(field)
    return now[field] ~= captured[field] and now[field] or ""
  end
  return summary ~= ""
      and {
        summary = summary,
        conditions = conditions_of(captured, now),
        global = if_changed "global",
        group = if_changed "group",
        scratch = if_changed "scratch",
        file = needs_build and (program:text() and file or spec.file) or nil,
        options = spec.options or "",
      }
    or nil
end

---The params of the rows that may be changes: the winner of `hmem tune`, then the plain source.
---@param scenario hmem.KernelScenario
---@param device hmem.Device
---@param options hmem.RunOptions
---@return table<string, hmem.Value>[]
local function candidates(scenario, device, options)
  local rows, declared = {}, scenario.launch_table
  for _, params in
    ipairs(scenario.sweep({ memory = { declared.memory or "buffer" } }, device, options))
  do
    if params.source == declared.source then
      table.insert(rows, params.tuned == "yes" and 1 or #rows + 1, params)
    end
  end
  return rows
end

---@param job { directory: string, kernels: hmem.ProfiledKernel[], scratch: string, options: hmem.RunOptions }
---@param emit fun(record: table)
function changes.work(job, emit)
  local count = 0
  for _, kernel in ipairs(job.kernels) do
    local script <close> = scripts.run_file(job.directory .. "/" .. kernel.scenario)
    local scenario, summaries = script.value, {}
    if type(scenario) ~= "table" or not scenario.resolve then
      errors.input("%s no longer returns a kernel scenario", kernel.scenario)
    end
    local is_chosen = job.options.device or os.getenv "HMEM_DEVICE"
    local device = device_named(not is_chosen and kernel.captured.device or nil)
    local rows, found = candidates(scenario, device, job.options), {}
    -- From the plain source up, so that a winner which changes nothing more can be left out.
    for i = #rows, 1, -1 do
      count = count + 1
      local change = change_of(
        kernel,
        device,
        scenario.resolve(rows[i]),
        ("%s/code-%d"):format(job.scratch, count)
      )
      if change and not lists.find(summaries, change.summary) then
        change.kernel, change.params, change.device =
          kernel, rows[i], { index = device.index, name = device.name }
        summaries[#summaries + 1] = change.summary
        table.insert(found, 1, change)
      end
    end
    for _, change in ipairs(found) do
      emit { kind = "change", change = change }
    end
  end
end

return changes
