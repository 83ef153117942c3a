-- Checks each thing that a card needs in order to run a kernel, and says which is missing.
local absence = require "hmem.doctor.absence"
local devices = require "hmem.device"
local errors = require "hmem.base.errors"
local lists = require "hmem.base.lists"
local read_registry = require "hmem.doctor.registry"
local text = require "hmem.base.text"
local vendors = require "hmem.device.vendors"
local worker = require "hmem.doctor.worker"

local diagnosis = {}

---@class hmem.Diagnosis
---@field level "ok"|"note"|"problem"
---@field subject string
---@field text string
---@field fix? string

---@param entry { source: string, library: string }
---@param reason? string
---@return hmem.Diagnosis
local function judge_library(entry, reason)
  if not reason then
    return { level = "ok", subject = entry.source, text = entry.library .. " loads" }
  end
  local fix = "correct or unset that variable"
  if reason:find "libstdc%+%+.*not found" then -- the dynamic linker gives only words
    fix =
      "it needs a newer libstdc++ than is loaded: name its own in LD_PRELOAD, or use it alone through OCL_ICD_VENDORS"
  elseif entry.source:match "%.icd$" then
    fix = "install the driver again, put its library's full path in that file, or remove the file"
  end
  local words = ("%s does not load: %s"):format(entry.library, reason)
  return { level = "problem", subject = entry.source, text = words, fix = fix }
end

---@param facts hmem.DeviceFacts
---@param reason? string
---@return hmem.Diagnosis
local function judge_device(facts, reason)
  local subject = ("device %d, %s (%s)"):format(facts.index, facts.name, facts.type)
  if not reason then
    local words = "a small kernel builds and gives the right result"
    return { level = "ok", subject = subject, text = words }
  end
  local fix =
    "install its driver again; if it keeps its builds on the disk, make that cache writable"
  local words = "a small kernel failed: " .. reason
  return { level = "problem", subject = subject, text = words, fix = fix }
end

---Whether a driver, or another for the same cards, gave a device.
---@param driver hmem.KnownDriver
---@param list hmem.DeviceFacts[]
---@return boolean
local function is_served(driver, list)
  for _, facts in ipairs(list) do
    local same_maker = driver.pci_vendor
      and facts.type == "gpu"
      and facts.vendor:find(driver.name:match "%a+")
    if same_maker or facts.platform:find(driver.platform, 1, true) then
      return true
    end
  end
  return false
end

---@param machine hmem.Machine
---@param try fun(libraries: string[]): table<string, hmem.DoctorOutcome> runs worker.lua
---@return hmem.Diagnosis[]
---@return hmem.DeviceFacts[]
function diagnosis.examine(machine, try)
  local registry, broken = read_registry(machine), {}
  local findings, outcomes = registry.findings, try(lists.map(registry.entries, "library"))
  for _, entry in ipairs(registry.entries) do
    local reason = outcomes[worker.loading(entry.library)].reason
    broken[entry.library] = reason or entry.garbled
    if reason or not entry.garbled then -- a garbled file has its finding already
      findings[#findings + 1] = judge_library(entry, reason)
    end
  end
  local function problem(subject, words, fix)
    findings[#findings + 1] = { level = "problem", subject = subject, text = words, fix = fix }
  end
  local listing = outcomes[worker.LISTING]
  local list = listing.value or {}
  if listing.reason then
    local fix = "find the driver at fault: copy one .icd file at a time to a directory, and run "
      .. "OCL_ICD_VENDORS=DIRECTORY/ hmem devices"
    problem("listing the devices", listing.reason, fix)
    return findings, list
  end
  for _, driver in ipairs(vendors.DRIVERS) do
    if not is_served(driver, list) then
      findings[#findings + 1] = absence(driver, machine, registry, broken)
    end
  end
  for _, facts in ipairs(list) do
    findings[#findings + 1] = judge_device(facts, outcomes[worker.running(facts)].reason)
  end
  for _, device in ipairs((outcomes[worker.SILENT] or {}).value or {}) do
    problem(
      "device " .. device.index,
      "it does not describe itself: " .. device.reason,
      "update its driver"
    )
  end
  local wanted = machine.getenv "HMEM_DEVICE"
  local found, refusal = errors.try(devices.select, wanted or "", list)
  if not list[1] then
    problem(
      "devices",
      "there is none",
      "mend what is named above or, to run on the CPU: apt install pocl-opencl-icd"
    )
  elseif not found then
    problem("HMEM_DEVICE=" .. text.shell_quote(wanted or ""), refusal.cause, "unset HMEM_DEVICE")
  end
  return findings, list
end

return diagnosis
