-- Writes each kernel's scenario and files. It builds the programs to learn their signatures, so it
-- runs in a worker, where a compiler that crashes costs one kernel and not the capture.
local caches = require "hmem.capture.caches"
local devices = require "hmem.device"
local errors = require "hmem.base.errors"
local files = require "hmem.base.files"
local hmem = require "hmem.api"
local launch_table = require "hmem.capture.launch_table"
local npy = require "hmem.device.npy"
local recipe = require "hmem.capture.recipe"
local script = require "hmem.launch.script"
local sites = require "hmem.capture.sites"

local worker = {}

-- The gap that src/capture/contents.h leaves at the start of a file.
local HEADER_BYTES = 128

local HEADING = "Launch %d of %s, as the application made it on %s. Edit %s, and this script"
  .. " measures the edit beside the original and checks both against the application's own result."

local CACHES = " Its time in the application was that of a replay with %s caches."

---@class hmem.ReplayOrder
---@field stem string the name of its files
---@field name string the kernel's
---@field program string its identity
---@field extension string
---@field defines? table<string, hmem.Value>
---@field options? string
---@field device string the name of the application's
---@field folder string the process's, in the spool
---@field snapshot table
---@field usual_time? number of its launches, if its caches are worth a test; see caches.lua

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

---@param directory string
---@param order hmem.ReplayOrder
---@param built table<string, hmem.Program> by identity and device
---@return table captured the kernel's entry of that name in the profile
---@return fun() match_caches makes the script cold or dirty, if it should be
local function write_replay(directory, order, built)
  local device, snapshot = worker.device_named(order.device), order.snapshot
  local source = order.stem .. order.extension
  local spec =
    { file = directory .. "/" .. source, defines = order.defines, options = order.options }
  local key = order.program .. order.device
  built[key] = built[key] or device:program(spec)
  local kernel <close> = built[key]:kernel(order.name)
  local described = launch_table.describe(device, built[key], kernel, snapshot, order.stem)
  for _, file in ipairs(described.files) do
    local from =
      sites.region_file(order --[[@as hmem.ProcessRecord]], snapshot, file.region, file.moment)
    local to = directory .. "/" .. file.path
    adopt(from, to, file)
    -- A file of vectors of three holds no padding.
    if built[key]:type(file.type).lanes == 3 then
      local padded <close> = device:load(to, "host")
      local vectors <close> = padded:as(built[key]:type(file.type))
      vectors:save(to)
    end
  end
  local declaration = {
    name = order.stem,
    source = source,
    original = ("%s/original%s"):format(order.stem, order.extension),
    options = order.options,
    defines = order.defines,
    reference = "application",
    memory = described.memory,
    arrays = described.arrays,
    launches = { described.launch },
    bytes = false,
  }
  local path = ("%s/%s.lua"):format(directory, order.stem)
  local heading = HEADING:format(snapshot.launch, order.name, order.device, source)
  files.replace(path, script.render(declaration, heading))
  local function match_caches()
    local state = order.usual_time and caches.state_met(path, device, order.usual_time)
    if state then
      declaration[state] = true
      files.replace(path, script.render(declaration, heading .. CACHES:format(state)))
    end
  end
  local captured = recipe.of(spec, described.launch, kernel) --[[@as table]]
  captured.launch, captured.device, captured.device_time =
    snapshot.launch, order.device, snapshot.time
  return captured, match_caches
end

---@param cause string
---@return string
local function first_complaint(cause)
  local line = cause:match "[^\n]*error[^\n]*"
  return line and cause:find "\n" and "it does not build outside the application: " .. line
    or cause:match "[^\n]*"
end

---@param job { directory: string, orders: hmem.ReplayOrder[] }
---@param emit fun(record: table)
function worker.work(job, emit)
  local built, afterwards = {}, {}
  for _, order in ipairs(job.orders) do
    errors.stop_if_cancelled()
    local ok, result, match_caches = errors.try(write_replay, job.directory, order, built)
    afterwards[#afterwards + 1] = match_caches
    emit {
      kind = "replay",
      captured = ok and result or nil,
      reason = not ok and first_complaint(result.cause) or nil,
    }
  end
  -- These launch the kernels, so they come last, where a fault can cost no scenario.
  for _, match_caches in ipairs(afterwards) do
    errors.stop_if_cancelled()
    errors.try(match_caches)
  end
end

return worker
