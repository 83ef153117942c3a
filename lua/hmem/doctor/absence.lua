-- Why a driver gives no device. It checks the card, then the kernel module, the library and the
-- device files, and reports the first that is missing.
local paths = require "hmem.base.paths"
local text = require "hmem.base.text"

---@param driver hmem.KnownDriver
---@param registry hmem.Registry
---@return table? entry
local function registered(driver, registry)
  for _, entry in ipairs(registry.entries) do
    if paths.base(entry.library):find(driver.library, 1, true) == 1 then
      return entry
    end
  end
end

---@param driver hmem.KnownDriver
---@param machine hmem.Machine
---@param registry hmem.Registry
---@return string? text
---@return string? fix
---@return "note"? level
local function unregistered(driver, machine, registry)
  for _, path in ipairs(machine:glob "/etc/OpenCL/vendors/*.icd") do
    if registry.redirected_by and (machine.read(path) or ""):find(driver.library, 1, true) then
      local words = ("%s keeps the loader from %s"):format(registry.redirected_by, path)
      return words, "unset " .. registry.redirected_by, "note"
    end
  end
  local library = machine:find_library(driver.library)
  if not library then
    return nil
  end
  local file = ("%s/%s.icd"):format(registry.directory, driver.name:lower():gsub(" ", "-"))
  return ("the driver is at %s, but no .icd file names it"):format(library),
    ("sudo mkdir -p %s && echo %s | sudo tee %s"):format(
      text.shell_quote(registry.directory),
      text.shell_quote(library),
      text.shell_quote(file)
    )
end

---@param driver hmem.KnownDriver
---@param machine hmem.Machine
---@return string? text
---@return string? fix
local function out_of_reach(driver, machine)
  for _, pattern in ipairs(driver.nodes or {}) do
    local nodes = machine:glob(pattern)
    if not nodes[1] then
      return ("there is no device file %s"):format(pattern),
        "load the card's kernel module; give a container the card with --gpus or --device"
    end
    for _, node in ipairs(nodes) do
      if machine.denies(node) then
        local fix = 'sudo usermod -aG "$(stat -c %%G %s)" "$USER", and log in again'
        return "you may not open " .. node, fix:format(text.shell_quote(node))
      end
    end
  end
  for _, variable in ipairs(driver.hidden_by or {}) do
    local value = machine.getenv(variable)
    if value then
      return ("%s=%s hides its devices"):format(variable, text.shell_quote(value)),
        "unset " .. variable
    end
  end
end

---@param driver hmem.KnownDriver one with no device in the list
---@param machine hmem.Machine
---@param registry hmem.Registry
---@param broken table<string, any> the libraries whose fault is explained already
---@return hmem.Diagnosis?
return function(driver, machine, registry, broken)
  local card, entry = machine:cards(driver.pci_vendor or "")[1], registered(driver, registry)
  local words, fix, level
  if card and not card.module then
    words, fix = ("the card at %s has no kernel module"):format(card.address), driver.install
  elseif card and (card.module == "nouveau" or card.module == "vfio-pci") then
    words = ("the card at %s has the kernel module %s"):format(card.address, card.module)
    fix = driver.install
  elseif not entry then
    words, fix, level = unregistered(driver, machine, registry)
    if card and not words then
      words, fix = ("the card at %s has no OpenCL driver"):format(card.address), driver.install
    end
  elseif not broken[entry.library] then
    words, fix = out_of_reach(driver, machine)
    words, fix = words or "the driver loads, but gives no device", fix or driver.advice
    -- Distributions install some drivers whether or not their hardware is there.
    if not card and not driver.hidden_by then
      level = "note"
    end
  end
  if words then
    return { level = level or "problem", subject = driver.name, text = words, fix = fix }
  end
end
