-- --assembly DIR: keeps what the driver made of each case's programs, to read or to diff.
local core = require "hmem.core"
local files = require "hmem.base.files"
local paths = require "hmem.base.paths"
local programs = require "hmem.program"
local resources = require "hmem.program.resources"
local text = require "hmem.base.text"

local assembly = {}

local MAX_NAME_BYTES = 200

---A case's name as a file name, such as "blur,n=4096,group=64". If characters had to be replaced or
---cut off, a hash is added so that two cases never share a file.
---@param case_name string
---@return string
local function file_name(case_name)
  local plain = case_name:gsub("/([%w_]+):", ",%1=")
  local safe = plain:gsub("[^%w_.,=+-]", "_"):gsub("^[.-]", "_"):sub(1, MAX_NAME_BYTES)
  if safe == plain then
    return safe
  end
  return ("%s-%s"):format(safe, text.hash(case_name):sub(1, 8))
end

---@param kernel hmem.Kernel
---@return hmem.Program? # nil if newer programs have pushed it out of the device's cache
local function program_of(kernel)
  for _, program in pairs(core.device_owned(kernel.device)) do
    if core.program_details(program) == programs.origins[kernel] then
      return program
    end
  end
end

---@param case hmem.Case
---@param directory string
---@return string[]? paths one for each program with a timed kernel
function assembly.keep(case, directory)
  local held, kept, seen = {}, {}, {}
  for _, kernel in ipairs(resources.timed_kernels(case.scope)) do
    held[#held + 1] = program_of(kernel)
  end
  for _, program in ipairs(held) do
    local code, extension = program:binary()
    if not seen[code] then
      local stem = paths.join(directory, file_name(case.name))
      if kept[1] then
        stem = ("%s.%d"):format(stem, #kept + 1)
      end
      kept[#kept + 1], seen[code] = stem .. "." .. extension, true
      files.make_directories(directory)
      files.replace(kept[#kept], code)
    end
  end
  return kept[1] and kept
end

return assembly
