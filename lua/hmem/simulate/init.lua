-- Runs some work-groups of a launch in Oclgrind, and passes on what happens there.
-- src/simulate/ is the other end.
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local integers = require "hmem.base.integers"
local json = require "hmem.base.json"
local lists = require "hmem.base.lists"
local paths = require "hmem.base.paths"
local text = require "hmem.base.text"

local simulate = {}

-- The steps bound a run. This is only for a compiler or a simulator that hangs.
local TIME_LIMIT_SECONDS, POLL_MILLISECONDS = 20, 50

local MISSING = "hmem was built without Oclgrind; install g++ and liboclgrind-dev, "
  .. "as `make setup` does, and build it again"

---@class hmem.SimulatedArgument
---@field kind "array"|"image"|"scratch"|"value"
---@field name string
---@field bytes? integer
---@field contents? hmem.Array of bytes; only the parts that the kernel touches are read
---@field image? integer[] OpenCL's channel order, channel type and image type, then its width, height, depth and layers
---@field value? string its bytes

---@class hmem.SimulatedLaunch
---@field source string
---@field options string the device's compiler options
---@field kernel string
---@field arguments hmem.SimulatedArgument[]
---@field global integer[]
---@field group integer[]
---@field offset? integer[]

---A step is one instruction of one work-item.
---@class hmem.Pace
---@field groups integer[] the work-groups to run, numbered from 0
---@field steps integer no further work-group begins after so many
---@field group_steps integer after so many, a work-group is thinned or left
---@field warp integer the work-items that take each instruction together
---@field seeks_races? boolean the code is not optimised, a long work-group is left and not thinned, and none runs if the kernel has no local memory and no barrier

---One instruction's accesses of one kind to one array.
---@class hmem.Site
---@field file string
---@field line integer
---@field array string
---@field space "global"|"local"|"constant"|"private"
---@field access "load"|"store"|"atomic"
---@field alignment integer in bytes; 0 if it is that of the whole access
---@field accumulates? boolean it is an atomic addition or subtraction

---What the lanes of one warp touch in one instruction.
---@class hmem.Request
---@field site hmem.Site
---@field bytes integer of each lane
---@field items integer[] the lanes, by their places in their work-group
---@field offsets integer[] in bytes, from the array's start
---@field values integer[] a hash of what each lane stores
---@field is_outside? boolean some lane is outside the array

---By the kind of event: "group" begins one, "request", "barrier", "thinned" says for how many `warps`
---and `lanes` those that go on stand, "cut" leaves a group unfinished, "instruction" has the counts of
---one, and "end".
---@alias hmem.SimulationListener table<string, fun(event: table)>

---@param launch hmem.SimulatedLaunch
---@return integer
function simulate.count_groups(launch)
  local count = 1
  for d, side in ipairs(launch.group) do
    count = count * integers.divide_up(launch.global[d], side)
  end
  return count
end

---Oclgrind's compiler does not know other vendors' options, and only macros change what is run.
---@param options string
---@param pace hmem.Pace
---@return string
local function options_for(options, pace)
  local kept = (" " .. options):gsub("%s%-[^%sDUI]%S*", "")
  -- It would cut from a file's name the folders that it shares with the working directory.
  return kept .. " -fdebug-compilation-dir=/" .. (pace.seeks_races and " -O0" or " -O2")
end

---The job, in the order in which src/simulate/main.cpp reads it.
---@param launch hmem.SimulatedLaunch
---@param pace hmem.Pace
---@return (string|integer)[]
local function words_of(launch, pace)
  local words = { launch.source, options_for(launch.options, pace), launch.kernel }
  table.insert(words, #launch.arguments)
  for _, argument in ipairs(launch.arguments) do
    lists.append(words, { argument.kind, argument.value or argument.bytes })
    lists.append(words, argument.image or {})
  end
  table.insert(words, #launch.global)
  for _, range in ipairs { { launch.offset or {}, 0 }, { launch.global, 1 }, { launch.group, 1 } } do
    for d = 1, 3 do
      table.insert(words, range[1][d] or range[2])
    end
  end
  local seeks_races = pace.seeks_races and 1 or 0
  lists.append(words, { pace.warp, pace.group_steps, seeks_races, pace.steps, #pace.groups })
  return lists.append(words, pace.groups)
end

---@param process hmem.Process
---@param word string|integer
local function send(process, word)
  word = tostring(word)
  process:send(#word .. "\n" .. word)
end

---@param process hmem.Process
---@return fun(): table # the next event
local function events_of(process)
  local deadline, received, start = core.now() + TIME_LIMIT_SECONDS, "", 1
  return function()
    local stop = received:find("\n", start, true)
    while not stop do
      errors.stop_if_cancelled()
      local more = process:receive(POLL_MILLISECONDS)
      if not more then
        errors.unsupported "Oclgrind crashed on it"
      elseif core.now() > deadline then
        errors.unsupported("Oclgrind took over %d s", TIME_LIMIT_SECONDS)
      end
      received, start = received:sub(start) .. more, 1
      stop = received:find("\n", start, true)
    end
    local line = received:sub(start, stop)
    start = stop + 1
    return (json.decode(line) or json.decode(text.valid_utf8(line)))
  end
end

---@param log string a compiler's, or Oclgrind's own, which ends with the cause
---@return string
local function cause_in(log)
  return log:match "[^\n]*error: [^\n]*"
    or log:match "FATAL ERROR[^\n]*\n([^\n]*)"
    or text.trim(log)
end

---Raises an error of the kind "unsupported", with the reason, if the launch cannot be simulated.
---@param launch hmem.SimulatedLaunch
---@param pace hmem.Pace
---@param listener hmem.SimulationListener
function simulate.run(launch, pace, listener)
  local program = paths.native_library "simulator"
  if not paths.is_file(program) then
    errors.unsupported(MISSING)
  end
  local process <close>, sites = core.spawn(true, program), {}
  for _, word in ipairs(words_of(launch, pace)) do
    send(process, word)
  end
  for event in events_of(process) do
    if event.kind == "failed" then
      errors.unsupported("Oclgrind cannot run it: %s", cause_in(event.reason))
    elseif event.kind == "page" then
      local contents = launch.arguments[event.argument].contents --[[@as hmem.Array]]
      send(process, contents:tobytes(event.offset + 1, event.bytes))
    elseif event.kind == "site" then
      table.insert(sites, event)
    elseif listener[event.kind] then
      event.site = sites[event.site]
      listener[event.kind](event)
    end
    if event.kind == "end" then
      return
    end
  end
end

return simulate
