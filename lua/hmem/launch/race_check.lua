-- A result can be right by luck: a CPU runs a work-group's items in turn, which hides a missing barrier.
-- So a variant whose work-items cooperate is also run in the simulator.
local Instance = require "hmem.launch.instance"
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local find_hazards = require "hmem.simulate.races"
local lists = require "hmem.base.lists"
local paths = require "hmem.base.paths"
local programs = require "hmem.program"
local simulated = require "hmem.launch.simulated"

---@class hmem.RaceResult
---@field ran boolean at least one launch needs the check, and it ran on all that do
---@field obstacle? string why it could not
---@field failure? string

-- NVIDIA's driver reports a few bytes for a kernel that declares none.
local LEAST_LOCAL_ARRAY_BYTES = 16

local VERBS = { load = "reads", store = "writes", atomic = "updates" }

---@param instance hmem.Instance
---@param launch hmem.BoundLaunch
---@return boolean
local function cooperates(instance, launch)
  if core.kernel_usage(launch.kernel).local_bytes >= LEAST_LOCAL_ARRAY_BYTES then
    return true -- without the build that the next question costs
  end
  local reach = programs.reach(instance.program, launch.kernel.name)
  return reach.barriers or reach.local_memory
end

---A chain may launch one kernel many times, and only the first is simulated.
---@param instance hmem.Instance
---@return hmem.Hazard[]
local function hazards_of(instance)
  local hazards, seen = {}, {}
  instance:restart()
  simulated.each(instance, function(launch)
    if not seen[launch.kernel.name] and cooperates(instance, launch) then
      seen[launch.kernel.name] = true
      lists.append(hazards, find_hazards(simulated.launch(instance, launch)))
    end
  end)
  return hazards
end

---@type table<hmem.Reference, hmem.Hazard[]>
local of_originals = setmetatable({}, { __mode = "k" })

---If the original cannot be simulated, it counts as having no hazards, so none of a variant's is
---excused.
---@param reference hmem.Reference
---@return hmem.Hazard[]
local function original_hazards(reference)
  if not of_originals[reference] then
    of_originals[reference] = {}
    errors.try(function()
      if not reference.problem then
        local original <close> = Instance.open(reference.original, reference.device)
        of_originals[reference] = hazards_of(original)
      end
    end)
  end
  return of_originals[reference]
end

---A variant may have the hazards that the original has. Each of the original's excuses one with the
---same code. One on the same array is preferred, but any will do, as a variant may have renamed the
---array.
---@param hazards hmem.Hazard[]
---@param excuses hmem.Hazard[]
---@return hmem.Hazard?
local function first_unexcused(hazards, excuses)
  local left, used = hazards, {}
  for _, must_share_array in ipairs { true, false } do
    left = lists.filter(left, function(hazard)
      for _, excuse in ipairs(excuses) do
        local fits = excuse.code == hazard.code
          and (excuse.array == hazard.array or not must_share_array)
        if fits and not used[excuse] then
          used[excuse] = true
          return false
        end
      end
      return true
    end)
  end
  return left[1]
end

---@param place { file: string, line: integer }
---@return string
local function place_of(place)
  return ("%s:%d"):format(paths.base(place.file), place.line)
end

---@param hazard hmem.Hazard
---@return string
local function describe(hazard)
  local place, verb = place_of(hazard), VERBS[hazard.access]
  if hazard.code == "divergent_barrier" then
    return ("a divergent barrier: only some of a work-group reach the one at %s"):format(place)
  elseif hazard.code == "local_overrun" then
    return ("an overrun of local memory: %s %s outside %s"):format(place, verb, hazard.array)
  end
  local race = "a race on %s: %s %s what another work-item %s at %s, with no barrier between"
  return race:format(hazard.array, place, verb, VERBS[hazard.other.access], place_of(hazard.other))
end

---Leaves the instance's arrays with other contents.
---@param instance hmem.Instance
---@param reference hmem.Reference
---@return hmem.RaceResult
return function(instance, reference)
  local is_needed = lists.first(instance.launches, function(launch)
    return cooperates(instance, launch)
  end)
  if not is_needed then
    return { ran = false }
  end
  local ok, outcome = errors.try(hazards_of, instance)
  if not ok and outcome.kind == "unsupported" then
    return { ran = false, obstacle = outcome.cause }
  elseif not ok then
    errors.rethrow(outcome)
  end
  local hazard = outcome[1] and first_unexcused(outcome, original_hazards(reference))
  return { ran = true, failure = hazard and describe(hazard) .. " (found in the simulator)" }
end
