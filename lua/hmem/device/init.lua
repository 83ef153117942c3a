-- Choosing devices, and asking what they support.
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local lists = require "hmem.base.lists"
local text = require "hmem.base.text"
local vendors = require "hmem.device.vendors"

local devices = {}

local NO_DEVICE = "no OpenCL device found. Install your GPU's OpenCL driver or, to run on the CPU, "
  .. "PoCL (on Debian: apt install pocl-opencl-icd). `hmem doctor` looks for the cause."

local TYPES = { "gpu", "cpu", "accelerator" }

---The kinds of memory that a kernel can use.
---@type string[]
devices.KERNEL_MEMORY = lists.filter(core.memory_kinds, function(kind)
  return kind ~= "host"
end)

---What `--device` said, in a run of the command.
---@type string|integer|nil
devices.preferred = nil

---An embedding application's device, which is then the default.
---@type hmem.Device?
devices.borrowed = nil

---Shared devices by index, so that arrays from two calls of hmem.device work together.
---@type table<integer, hmem.Device>
local shared = {}

---@alias hmem.SilentDevice { index: integer, reason: string }

---The devices that describe themselves, and apart from them those whose driver fails to.
---@return hmem.DeviceFacts[]
---@return hmem.SilentDevice[]
function devices.describe_all()
  local list, silent = {}, {}
  for place, facts in ipairs(core.list_devices()) do
    if type(facts) == "string" then
      silent[#silent + 1] = { index = place - 1, reason = facts }
    else
      list[#list + 1], facts.index = facts, place - 1
    end
  end
  return list, silent
end

---Every usable device's facts, with its `index` from 0. Empty if there is no device at all.
---@return hmem.DeviceFacts[]
function devices.list()
  local list, silent = devices.describe_all()
  if silent[1] and not list[1] then
    errors.runtime("%s", silent[1].reason)
  end
  return list
end

---Whether Mesa offers this device while its maker's own driver offers one too.
---@param facts hmem.DeviceFacts
---@param candidates hmem.DeviceFacts[]
---@return boolean?
local function is_second_choice(facts, candidates)
  local function from_mesa(each)
    return (vendors.driver_of(each) or {}).second_choice
  end
  local function is_makers_own(other)
    return other.vendor_id == facts.vendor_id and other.type == facts.type and not from_mesa(other)
  end
  return from_mesa(facts) and lists.first(candidates, is_makers_own) ~= nil
end

---Platform order is not portable, so "best" goes by type, driver, own memory and size.
---@param candidates hmem.DeviceFacts[]
---@return hmem.DeviceFacts
local function best(candidates)
  local function merit(facts)
    local rank = ({ gpu = 8, cpu = 4 })[facts.type] or 0
    if not is_second_choice(facts, candidates) then
      rank = rank + 2
    end
    if not facts.unified_memory then
      rank = rank + 1
    end
    return rank * 2 ^ 40 + facts.compute_units * facts.clock_mhz
  end
  local winner = candidates[1]
  for _, facts in ipairs(candidates) do
    if merit(facts) > merit(winner) then
      winner = facts
    end
  end
  return winner
end

---@param facts hmem.DeviceFacts
---@param wanted string in lower case
---@param count integer how many devices there are
---@return boolean
local function fits(facts, wanted, count)
  local index = wanted:match "^%d+$" and tonumber(wanted)
  if lists.find(TYPES, wanted) then
    return facts.type == wanted
  elseif index and (index < count or #wanted < 3) then -- "4090" is part of a name
    return facts.index == index
  end
  local names = ("%s\n%s\n%s\n%s"):format(
    facts.name,
    facts.board or "",
    facts.vendor,
    facts.platform
  )
  return wanted == "all" or names:lower():find(wanted, 1, true) ~= nil
end

---The devices that a selector stands for: one, unless it is "all".
---@param selector? string|integer
---@param list? hmem.DeviceFacts[]
---@return hmem.DeviceFacts[]
function devices.select(selector, list)
  if devices.borrowed and not (selector or devices.preferred) then
    return { core.device_facts(devices.borrowed) }
  end
  list = list or devices.list()
  if not list[1] then
    errors.input(NO_DEVICE)
  end
  selector = selector or devices.preferred or os.getenv "HMEM_DEVICE" or ""
  local wanted = text.trim(tostring(math.tointeger(selector) or selector)):lower()
  local found, known = {}, {}
  for _, facts in ipairs(list) do
    if fits(facts, wanted, list[#list].index + 1) then
      table.insert(found, facts)
    end
    known[#known + 1] = ("%d (%s) %s"):format(facts.index, facts.type, facts.board or facts.name)
  end
  if not found[1] then
    errors.input('no device matches "%s"; there is: %s', selector, text.join(known, "; "))
  elseif wanted == "all" then
    return found
  end
  return { best(found) }
end

---@param facts hmem.DeviceFacts
---@param private? boolean a context of its own
---@return hmem.Device
function devices.open(facts, private)
  if devices.borrowed and not private and facts == core.device_facts(devices.borrowed) then
    return devices.borrowed
  end
  local device = not private and shared[facts.index]
  if not device or device.closed then
    device = core.open_device(facts.index + 1)
    core.device_facts(device).index = facts.index
    if not private then
      shared[facts.index] = device
    end
  end
  return device
end

---@param device hmem.Device
function devices.borrow(device)
  local facts = core.device_facts(device)
  devices.borrowed, facts.index = device, 0
  for _, listed in ipairs(devices.list()) do
    if listed.name == facts.name and listed.platform == facts.platform then
      facts.index = listed.index
      return
    end
  end
end

---Waits for every open device but the private ones.
function devices.finish_all()
  for _, device in pairs(shared) do
    if not device.closed then
      device:finish()
    end
  end
  if devices.borrowed and not devices.borrowed.closed then
    devices.borrowed:finish()
  end
end

---@param facts hmem.DeviceFacts
---@param extension string
---@return boolean
local function has_extension(facts, extension)
  return (" " .. facts.extensions .. " "):find(" " .. extension .. " ", 1, true) ~= nil
end

---Features other than memory kinds and extensions. Each is a test, or a list of the extensions that
---provide the feature.
---@type table<string, string[]|fun(facts: hmem.DeviceFacts, device: hmem.Device): boolean>
local FEATURES = {
  double = { "cl_khr_fp64" },
  half = { "cl_khr_fp16" },
  command_buffer = { "cl_khr_command_buffer" },
  -- Whether a kernel can index, at run time, an array inside an argument that is passed by value.
  indexed_arguments = function()
    return true
  end,
  sub_groups = { "cl_khr_subgroups", "cl_intel_subgroups" },
}
FEATURES.spirv = function(_, device)
  return core.spirv_versions(device):find("SPIR-V", 1, true) ~= nil
end
for _, name in ipairs { "images", "out_of_order", "device_enqueue" } do
  FEATURES[name] = lists.getter(name)
end

---@param device hmem.Device
---@param feature string a memory kind, a feature or an extension
---@return boolean
function devices.supports(device, feature)
  local facts, test = core.device_facts(device), FEATURES[feature]
  if ((vendors.driver_of(facts) or {}).lacks or {})[feature] then
    return false
  elseif lists.find(core.memory_kinds, feature) then
    return feature == "host" or lists.find(facts.memory_kinds, feature) ~= nil
  elseif type(test) == "function" then
    return test(facts, device)
  elseif not test and not tostring(feature):match "^cl_" then
    local hint = text.suggest(feature, lists.concat(core.memory_kinds, lists.sorted_keys(FEATURES)))
    errors.misuse('"%s" is no memory kind, feature or extension%s', feature, hint)
  end
  for _, extension in ipairs(test or { feature }) do
    if has_extension(facts, extension) then
      return true
    end
  end
  return false
end

---Raises an error that skips a case, unless the device supports the feature.
---@param device hmem.Device
---@param feature string
function devices.require(device, feature)
  if not devices.supports(device, feature) then
    errors.unsupported("the device lacks %s", feature == "double" and "double precision" or feature)
  end
end

---The largest cache that Linux lists for this machine's processor, or 0.
---@return integer bytes
local function read_host_cache()
  local largest = 0
  for _, path in ipairs(core.glob "/sys/devices/system/cpu/cpu0/cache/index*/size") do
    local file <close> = io.open(path)
    local kibibytes = file and file:read "n"
    largest = math.max(largest, (kibibytes or 0) * 1024)
  end
  return largest
end

---@type integer?
local host_cache_bytes

---The size of the last cache, where Linux, the driver or a table tells it. AMD's driver reports the
---first cache, Intel's CPU runtime the second, and Mesa's none.
---@param facts hmem.DeviceFacts|hmem.Device
---@return number? bytes
function devices.known_cache_bytes(facts)
  if facts.type == "cpu" then
    host_cache_bytes = host_cache_bytes or read_host_cache()
    return math.max(host_cache_bytes, facts.cache_bytes)
  end
  local nvidia = vendors.NVIDIA[facts.compute_capability]
  if nvidia then
    return nvidia.l2_mib * 2 ^ 20
  elseif facts.type ~= "gpu" or (vendors.driver_of(facts) or {}).reports_last_cache then
    return facts.cache_bytes
  end
end

---A working set of at most this size fits in the last cache.
---@param facts hmem.DeviceFacts|hmem.Device
---@return number bytes
function devices.cache_bytes(facts)
  return devices.known_cache_bytes(facts) or facts.measured_cache_bytes or facts.cache_bytes
end

return devices
