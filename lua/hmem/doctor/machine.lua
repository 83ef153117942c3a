-- What the doctor reads of a machine: its variables and files. Nothing here loads a driver.
local core = require "hmem.core"
local paths = require "hmem.base.paths"

local PERMISSION_DENIED = 13
local LIBRARY_DIRECTORIES = {
  "/usr/lib/*-linux-gnu",
  "/usr/lib/*-linux-gnu/intel-opencl",
  "/usr/lib",
  "/usr/lib64",
  "/usr/lib64/intel-opencl",
  "/usr/local/lib",
  "/usr/local/nvidia/lib64",
  "/opt/rocm*/lib",
  "/opt/intel/oneapi/compiler/latest/lib",
}

---@class hmem.Machine
---@field root string put before every absolute path, so that a test can make up a machine
---@field getenv fun(name: string): string?
local Machine = {}
Machine.__index = Machine

---@param root? string
---@param getenv? fun(name: string): string?
---@return hmem.Machine
function Machine.new(root, getenv)
  return setmetatable({ root = root or "", getenv = getenv or os.getenv }, Machine)
end

---@param pattern string an absolute path with wildcards
---@return string[]
function Machine:glob(pattern)
  return paths.glob(self.root, pattern:sub(2))
end

---@param path string
---@return string? content its first megabyte
---@return string? reason
function Machine.read(path)
  local file <close>, reason = io.open(path, "rb")
  if not file then
    return nil, reason
  end
  return file:read(1 << 20) or ""
end

---@param path string
---@return boolean
function Machine.denies(path)
  local file <close>, _, code = io.open(path, "r+")
  return not file and code == PERMISSION_DENIED
end

---@param name string the start of the file's name
---@return string? path
function Machine:find_library(name)
  for directory in (self.getenv "LD_LIBRARY_PATH" or ""):gmatch "[^:]+" do
    local found = paths.glob(directory, name .. "*")[1]
    if found then
      return found
    end
  end
  for _, directory in ipairs(LIBRARY_DIRECTORIES) do
    local found = self:glob(("%s/%s*"):format(directory, name))[1]
    if found then
      return found
    end
  end
end

---The display controllers of one maker.
---@param vendor string such as "0x10de"
---@return { address: string, module?: string }[]
function Machine:cards(vendor)
  local cards = {}
  for _, slot in ipairs(self:glob "/sys/bus/pci/devices/*") do
    local class, maker = self.read(slot .. "/class") or "", self.read(slot .. "/vendor") or ""
    if class:match "^0x03" and maker:match "%w+" == vendor then
      local module = core.real_path(slot .. "/driver")
      cards[#cards + 1] = { address = paths.base(slot), module = module and paths.base(module) }
    end
  end
  return cards
end

---The ICD loader of this process. Loaders differ in the variables that they read.
---@return string path
---@return string content
function Machine:loader()
  local maps = self.read(self.root .. "/proc/self/maps") or ""
  local path = maps:match " (/[^\n]*libOpenCL%.so[^\n]*)" or "libOpenCL.so.1"
  return path, self.read(self.root .. path) or ""
end

return Machine
