-- Which drivers the ICD loader is told about, by its variables and .icd files, and what is wrong there.
local core = require "hmem.core"
local paths = require "hmem.base.paths"
local text = require "hmem.base.text"

local STANDARD = "/etc/OpenCL/vendors"

---@class hmem.Registry
---@field directory string where a new .icd file belongs
---@field entries { source: string, library: string, garbled?: boolean }[]
---@field findings hmem.Diagnosis[]
---@field redirected_by? string the variable that keeps the loader from the standard directory
local Registry = {}
Registry.__index = Registry

---@param subject string
---@param words string
---@param fix string
---@param level? "note"
function Registry:complain(subject, words, fix, level)
  table.insert(
    self.findings,
    { level = level or "problem", subject = subject, text = words, fix = fix }
  )
end

---@param machine hmem.Machine
---@param path string
function Registry:read_file(machine, path)
  local content, reason = machine.read(path)
  local quoted = text.shell_quote(path)
  if not content then
    return self:complain(path, "it cannot be read: " .. reason, "sudo chmod a+r " .. quoted)
  end
  local library = text.trim(content:gsub("^\u{feff}", ""):match "[^\n]*")
  local garbled = library ~= content:gsub("\n$", "")
  if library == "" then
    return self:complain(
      path,
      "it names no library",
      "install its driver again, or remove the file"
    )
  elseif garbled then
    self:complain(
      path,
      "the loader takes all of it for the library's name, and it also holds a space, a carriage "
        .. "return, a byte-order mark or another line",
      ("echo %s | sudo tee %s"):format(text.shell_quote(library), quoted)
    )
  end
  table.insert(self.entries, { source = path, library = library, garbled = garbled })
end

---@param machine hmem.Machine
---@param directory string
function Registry:read_directory(machine, directory)
  self.directory = directory
  for _, path in ipairs(paths.glob(directory, "*.[iI][cC][dD]")) do
    if path:match "%.icd$" then
      self:read_file(machine, path)
    else
      local fix = ("sudo mv %s %s"):format(
        text.shell_quote(path),
        text.shell_quote(path:sub(1, -4) .. "icd")
      )
      self:complain(path, "the loader reads only names that end in .icd, in lower case", fix)
    end
  end
end

---@param machine hmem.Machine
---@param variable string
---@param value string
---@param is_ocl_icd boolean
function Registry:follow(machine, variable, value, is_ocl_icd)
  local subject, unset = ("%s=%s"):format(variable, value), "unset " .. variable
  -- ocl-icd also takes one .icd file, by path or by name, or one library.
  local file, in_standard = value, machine.root .. STANDARD .. "/" .. value
  if not value:find "/" and paths.is_file(in_standard) then
    file = in_standard
  end
  self.redirected_by = variable
  if core.file_kind(value) == "directory" then
    self:read_directory(machine, value:match "^(.-)/*$")
    if not self.entries[1] then
      self:complain(
        subject,
        "that directory has no .icd file, and the loader reads no other",
        unset
      )
    end
  elseif is_ocl_icd and file:match "%.icd$" and paths.is_file(file) then
    self:read_file(machine, file)
  elseif is_ocl_icd and value:match "%.so[.%d]*$" then
    table.insert(self.entries, { source = variable, library = value })
  else
    self:complain(
      subject,
      "that is no directory of .icd files, and the loader reads no other",
      unset
    )
  end
end

---@param machine hmem.Machine
---@return hmem.Registry
return function(machine)
  local standard = machine.root .. STANDARD
  local self = setmetatable({ directory = standard, entries = {}, findings = {} }, Registry)
  local loader, code = machine:loader()
  local function setting(variable)
    local value = machine.getenv(variable)
    if not value or value == "" then
      return nil
    elseif not code:find(variable, 1, true) then
      local words = ("this loader, %s, ignores it"):format(loader)
      local fix = "name each library in an .icd file, and their directory in OCL_ICD_VENDORS"
      return self:complain(("%s=%s"):format(variable, value), words, fix, "note")
    end
    return value
  end
  local vendors, path = setting "OCL_ICD_VENDORS", setting "OPENCL_VENDOR_PATH"
  local is_ocl_icd = code:find("OPENCL_VENDOR_PATH", 1, true) ~= nil -- no other loader reads it
  if vendors then
    self:follow(machine, "OCL_ICD_VENDORS", vendors, is_ocl_icd)
  elseif path then
    self:follow(machine, "OPENCL_VENDOR_PATH", path, is_ocl_icd)
  else
    self:read_directory(machine, standard)
  end
  for library in (setting "OCL_ICD_FILENAMES" or ""):gmatch "[^:]+" do
    table.insert(self.entries, { source = "OCL_ICD_FILENAMES", library = library })
  end
  return self
end
