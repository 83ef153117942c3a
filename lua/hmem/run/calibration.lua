-- What a driver may report wrongly, found by trying it once: whether the device's clock measures
-- time, and how large its last cache is. The answers become facts of the device.
local core = require "hmem.core"
local devices = require "hmem.device"
local errors = require "hmem.base.errors"
local files = require "hmem.base.files"
local json_lines = require "hmem.base.json_lines"
local paths = require "hmem.base.paths"

local calibration = {}

local PAUSE_MILLISECONDS, CLOCK_TRIES, CLOCK_TOLERANCE = 3, 3, 0.1

local LINE_BYTES, LOADS = 128, 1 << 14
-- The smallest set is one block of kernels/runner/cache_size.cl.
local SMALLEST_SET, LARGEST_SET = 1 << 18, 1 << 30

-- A set is in a cache while its loads take at most this share of the time of the largest set's.
local CACHED_SHARE = 0.7

---Whether the device's clock agrees with the host's on a pause between two launches.
---@param kernel hmem.Kernel
---@return boolean
local function clock_follows_wall(kernel)
  local function launch()
    local event <close> = kernel:launch { global = 1 }
    return event:times(), core.now()
  end
  local started = core.now()
  local first, paused = launch()
  core.sleep(PAUSE_MILLISECONDS)
  local resumed = core.now()
  local second, ended = launch()
  local gap = (second.start - first.finish) * 1e-9
  return gap >= (resumed - paused) * (1 - CLOCK_TOLERANCE)
    and gap <= (ended - started) * (1 + CLOCK_TOLERANCE)
end

---@param device hmem.Device
---@return boolean
local function clock_works(device)
  local program <close> = device:program { file = paths.bundled_kernel "runner/probes.cl" }
  local kernel <close> = program:kernel("nothing"):bind(0)
  for _ = 1, CLOCK_TRIES do
    local ok, result = errors.catch("misuse", clock_follows_wall, kernel)
    if not ok or result then -- a misuse means that an application's queue gives no timestamps
      return true
    end
  end
  return false
end

---@param program hmem.Program
---@param bytes integer
---@return number seconds of the quickest of three chases
local function chase(program, bytes)
  local device, lines, quickest = program.device, bytes // LINE_BYTES, math.huge
  local chain <close> = device:array("uint", bytes // 4)
  local place <close> = device:array("uint", 1):fill(0)
  local link <close> = program:kernel("link_lines"):bind(chain, lines)
  local touch <close> = program:kernel("touch_lines"):bind(chain)
  local follow <close> = program:kernel("follow_lines"):bind(chain, place, LOADS)
  link:launch({ global = lines }):close()
  touch:launch({ global = lines }):wait():close()
  for _ = 1, 3 do
    local started = core.now()
    follow:launch({ global = 1 }):wait():close()
    quickest = math.min(quickest, core.now() - started)
  end
  return quickest
end

---The largest power of two of bytes that the device's caches serve, or 0.
---@param device hmem.Device
---@return integer
local function measure_cache(device)
  local program <close> = device:program { file = paths.bundled_kernel "runner/cache_size.cl" }
  local room = math.min(LARGEST_SET, device.max_allocation, device.global_bytes // 8)
  local bytes = 1 << math.floor(math.log(room, 2))
  local uncached = chase(program, bytes)
  while bytes > SMALLEST_SET do
    bytes = bytes // 2
    if chase(program, bytes) <= CACHED_SHARE * uncached then
      return bytes
    end
  end
  return 0
end

---Measuring takes about a second, so the size is kept for each board and driver.
---@param device hmem.Device
---@return integer? bytes nil if there is no room to measure it just now
local function cache_size(device)
  local log = paths.user_cache() .. "/devices.jsonl"
  local readable, entries = errors.try(json_lines.read, log)
  if not readable then
    entries = {}
  end
  for _, entry in ipairs(entries) do
    local same = type(entry) == "table"
      and entry.board == device.board
      and entry.driver == device.driver
    if same and math.type(entry.cache_bytes) == "integer" then
      return entry.cache_bytes
    end
  end
  local measured, bytes = errors.catch("memory", measure_cache, device)
  if not measured then
    return nil
  end
  errors.try(function() -- without a writable cache, it is only measured again
    files.make_directories(paths.directory(log))
    json_lines.append(log, { board = device.board, driver = device.driver, cache_bytes = bytes })
  end)
  return bytes
end

---Gives the device the facts `clock_works` and, where no table has it, `measured_cache_bytes`.
---@param device hmem.Device
function calibration.ensure(device)
  local facts = core.device_facts(device)
  if facts.clock_works ~= nil then
    return
  end
  if not devices.known_cache_bytes(facts) then
    facts.measured_cache_bytes = cache_size(device)
  end
  facts.clock_works = clock_works(device)
  if not facts.clock_works then
    core.distrust_clock(device)
  end
end

return calibration
