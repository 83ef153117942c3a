-- Writes each kernel's scenario and files. It builds the programs to learn their signatures, so it
-- runs in a worker, where a compiler that crashes costs one kernel and not the capture.
local caches = require "hmem.capture.caches"
local core = require "hmem.core"
local devices = require "hmem.device"
local errors = require "hmem.base.errors"
local files = require "hmem.base.files"
local hmem = require "hmem.api"
local launch_table = require "hmem.capture.launch_table"
local npy = require "hmem.device.npy"
local script = require "hmem.launch.script_writer"
local sites = require "hmem.capture.sites"
local standalone = require "hmem.capture.standalone"
local stored_launch = require "hmem.capture.stored_launch"
local tree = require "hmem.base.tree"

local worker = {}

-- The gap that src/capture/contents.h leaves at the start of a file.
local HEADER_BYTES = 128

local HEADING = "Launch %d of %s, as the application made it on %s. Edit %s, and this script"
  .. " measures the edit beside the original and checks both against the application's own result."

local CACHES = " Its time in the application was that of a replay with %s caches."

---A kernel whose scenarios are to be written.
---@class hmem.ReplayOrder
---@field stem string the name of its files
---@field name string the kernel's
---@field program string its identity
---@field parts hmem.ProgramParts
---@field launches hmem.KeptLaunch[] the first has the kernel's own stem

---@class hmem.KeptLaunch
---@field stem string
---@field device string the name of the device that the application used
---@field folder string the process's, in the spool
---@field snapshot table
---@field usual_time? number of launches like it, if its caches are worth a test; see caches.lua

---A scenario that has been written.
---@class hmem.WrittenScenario
---@field path string
---@field declaration table
---@field heading string
---@field device hmem.Device
---@field usual_time? number

---@class hmem.ScenarioWriter
---@field directory string
---@field programs table<string, hmem.CapturedProgram> by identity
---@field built table<string, hmem.Program> by identity and device
---@field written hmem.WrittenScenario[]
local Writer = {}
Writer.__index = Writer

---The device of that name, or else the default one.
---@param name? string
---@return hmem.Device
function worker.device_named(name)
  for _, facts in ipairs(devices.list()) do
    if facts.name == name then
      return hmem.device(facts.index)
    end
  end
  return hmem.device()
end

---Gives a region's file its header, and moves it out of the spool. Its data is never copied.
---@param from string
---@param to string
---@param file hmem.RegionFile
local function adopt(from, to, file)
  local header = npy.format_header(file.scalar, file.shape)
  assert(#header == HEADER_BYTES)
  local stream <close> = assert(io.open(from, "r+b"))
  assert(stream:write(header))
  assert(stream:flush())
  assert(os.rename(from, to))
end

---Writes the kernel's source twice: one to edit, and one to compare with.
---@param order hmem.ReplayOrder
---@return hmem.CapturedProgram
function Writer:write_source(order)
  local program = self.programs[order.program]
    or standalone.program(worker.device_named(order.launches[1].device), order.parts)
  self.programs[order.program] = program
  files.make_directories(self.directory .. "/" .. order.stem)
  for _, name in ipairs { order.stem, order.stem .. "/original" } do
    tree.write(("%s/%s%s"):format(self.directory, name, program.extension), program.code)
  end
  return program
end

---@param launch hmem.KeptLaunch
---@param device hmem.Device
---@param program hmem.Program
---@param region_files hmem.RegionFile[]
function Writer:write_arrays(launch, device, program, region_files)
  files.make_directories(self.directory .. "/" .. launch.stem)
  for _, file in ipairs(region_files) do
    local path = self.directory .. "/" .. file.path
    adopt(sites.region_file(launch.folder, launch.snapshot, file.region, file.moment), path, file)
    -- In memory a vector of three has a fourth lane of padding, and in a file it has none.
    if program:type(file.type).lanes == 3 then
      local padded <close> = device:load(path, "host")
      local vectors <close> = padded:as(program:type(file.type))
      vectors:save(path)
    end
  end
end

---@param order hmem.ReplayOrder
---@param launch hmem.KeptLaunch
---@return hmem.Replay
function Writer:write_scenario(order, launch)
  local device, snapshot = worker.device_named(launch.device), launch.snapshot
  local program = self.programs[order.program]
  if launch == order.launches[1] then
    program = self:write_source(order)
  end
  local source, key = order.stem .. program.extension, order.program .. launch.device
  local spec =
    { file = self.directory .. "/" .. source, defines = program.defines, options = program.options }
  self.built[key] = self.built[key] or device:program(spec)
  local kernel <close> = self.built[key]:kernel(order.name)
  local described = launch_table.describe(device, self.built[key], kernel, snapshot, launch.stem)
  self:write_arrays(launch, device, self.built[key], described.files)
  local scenario = {
    path = ("%s/%s.lua"):format(self.directory, launch.stem),
    heading = HEADING:format(snapshot.launch, order.name, launch.device, source),
    device = device,
    usual_time = launch.usual_time,
    declaration = {
      name = launch.stem,
      source = source,
      original = ("%s/original%s"):format(order.stem, program.extension),
      options = program.options,
      defines = program.defines,
      reference = "application",
      memory = described.memory,
      arrays = described.arrays,
      launches = { described.launch },
      bytes = false,
    },
  }
  tree.write(scenario.path, script.render(scenario.declaration, scenario.heading))
  local captured = stored_launch.of(spec, described.launch, kernel) --[[@as table]]
  captured.launch, captured.device, captured.device_time =
    snapshot.launch, launch.device, snapshot.time
  captured.headers = program.headers
  table.insert(self.written, scenario)
  return { scenario = launch.stem .. ".lua", captured = captured }
end

---One line of a problem, which may hold a whole build log.
---@param cause string
---@return string
function Writer:reason_for(cause)
  cause = cause:gsub(self.directory:gsub("%p", "%%%0") .. "/", "")
  local complaint = cause:match "\n([^\n]*error[^\n]*)"
  if complaint then
    return "it does not build outside the application: " .. complaint
  end
  return cause:match "[^\n]*"
end

---@param order hmem.ReplayOrder
---@return hmem.Replay[]
function Writer:write_scenarios(order)
  local replays = {}
  for i, launch in ipairs(order.launches) do
    local ok, result = errors.try(self.write_scenario, self, order, launch)
    if not ok then
      result = { reason = self:reason_for(result.cause) }
    end
    replays[i] = result
    if replays[1].reason then
      break -- The others share its source, which goes with it.
    end
  end
  return replays
end

---Makes a script cold or dirty, if such a replay agrees with the application.
---@param scenario hmem.WrittenScenario
local function match_caches(scenario)
  local state = caches.state_met(scenario.path, scenario.device, scenario.usual_time)
  if state then
    scenario.declaration[state] = true
    local heading = scenario.heading .. CACHES:format(state)
    files.replace(scenario.path, script.render(scenario.declaration, heading))
  end
end

---Workers take turns at timing the device by locking the file `lock`.
---@param job { directory: string, lock: string, orders: hmem.ReplayOrder[] }
---@param emit fun(record: table)
function worker.work(job, emit)
  local writer =
    setmetatable({ directory = job.directory, programs = {}, built = {}, written = {} }, Writer)
  -- If the device admits no further process, this raises, and leaves the orders to another worker.
  worker.device_named(job.orders[1].launches[1].device)
  for _, order in ipairs(job.orders) do
    errors.stop_if_cancelled()
    local replays = writer:write_scenarios(order)
    errors.stop_if_cancelled()
    emit { kind = "replays", replays = replays }
  end
  -- These launch the kernels, so they come last, where a fault can cost no scenario. On a CPU, a
  -- launch's time varies by more than its caches explain.
  for _, scenario in ipairs(writer.written) do
    if scenario.usual_time and scenario.device.type ~= "cpu" then
      local turn <close> = assert(io.open(job.lock, "a"))
      core.lock(turn, job.lock)
      errors.stop_if_cancelled()
      emit { kind = "testing_caches", stem = scenario.declaration.name }
      errors.try(match_caches, scenario)
    end
  end
end

return worker
