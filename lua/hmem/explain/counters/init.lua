-- An NVIDIA GPU's own counters for a launch. Nsight Compute does not see OpenCL's launches, so the
-- kernel's PTX is launched again through CUDA's driver, and trusted only if it gives the same result.
local core = require "hmem.core"
local devices = require "hmem.device"
local errors = require "hmem.base.errors"
local files = require "hmem.base.files"
local lists = require "hmem.base.lists"
local paths = require "hmem.base.paths"
local programs = require "hmem.program"
local ptx = require "hmem.explain.counters.ptx"
local report = require "hmem.explain.counters.report"
local simulated = require "hmem.launch.simulated"
local text = require "hmem.base.text"
local tree = require "hmem.base.tree"

local counters = {}

local NOT_FOUND_STATUS = 127
local NOT_INSTALLED = "ncu is not on the PATH; it comes with NVIDIA's Nsight Compute"
local NOT_PERMITTED = "this user may not read the GPU's counters; run as root, or put "
  .. "`options nvidia NVreg_RestrictProfilingToAdminUsers=0` in a file of /etc/modprobe.d and "
  .. "restart the machine; a container needs --cap-add SYS_ADMIN"

---CUDA numbers NVIDIA's devices in the order in which their OpenCL platform lists them.
---@param device hmem.Device
---@return integer
local function cuda_ordinal(device)
  return #lists.filter(devices.list(), function(facts)
    return facts.platform == device.platform and facts.index < device.index
  end)
end

---The compiler cannot give lines for every program, such as one in which kernels call kernels.
---@param instance hmem.Instance
---@return string
local function ptx_with_lines(instance)
  local spec = instance.variant:program()
  spec.options = (spec.options or "") .. " -nv-line-info"
  local built, program = errors.try(programs.build, instance.device, spec)
  if built then
    return (programs.binary(instance:own(program)))
  end
  return (programs.binary(instance.program))
end

---@class hmem.CudaLaunch
---@field words string[] the command
---@field names table<string, string> the source file that each of the profiler's paths stands for

---Writes what src/counters/main.c reads.
---@param instance hmem.Instance
---@param bound hmem.BoundLaunch
---@param folder string
---@return hmem.CudaLaunch
function counters.prepare(instance, bound, folder)
  local launch, kinds = simulated.launch(instance, bound), {}
  for i, argument in ipairs(launch.arguments) do
    local parameter, bytes = bound.parameters[i], argument.value or ("\0"):rep(8)
    kinds[i] = "v"
    if argument.kind == "image" or parameter.kind == "sampler" then
      errors.unsupported "CUDA cannot be given OpenCL's images"
    elseif argument.contents then
      kinds[i], bytes = parameter.const and "r" or "w", argument.contents:tobytes()
    end
    files.replace(folder .. "/" .. i, bytes)
  end
  local code, names = ptx.with_sources_in(ptx_with_lines(instance), folder)
  files.replace(folder .. "/kernel.ptx", ptx.for_cuda(code, launch, bound.parameters))
  for path in pairs(names) do
    files.replace(path, (launch.source:gsub("[^\n]+", ";"))) -- only its lines count, and text would need quoting
  end
  local words = { paths.native_library "cuda-launch", folder, cuda_ordinal(instance.device) }
  lists.append(words, { launch.kernel, table.concat(kinds) })
  return { words = lists.map(lists.append(words, ptx.grid_of(launch)), tostring), names = names }
end

---@param words string[] its arguments
---@return string # what it prints
local function run_profiler(words)
  local command = text.shell_command(words)
  local pipe = assert(io.popen(("LC_ALL=C ncu --csv --print-units base %s 2>&1"):format(command)))
  local printed = pipe:read "a"
  local ok, _, status = pipe:close()
  if status == NOT_FOUND_STATUS then
    errors.unsupported(NOT_INSTALLED)
  elseif printed:find("ERR_NVGPUCTRPERM", 1, true) then
    errors.unsupported(NOT_PERMITTED)
  elseif not ok then
    errors.unsupported("ncu failed: %s", printed:match "==ERROR== ([^\n]*)" or text.trim(printed))
  end
  return printed
end

---@param bound hmem.BoundLaunch which OpenCL has now run
---@param folder string where CUDA's run has left its arrays
function counters.check_result(bound, folder)
  for i, parameter in ipairs(bound.parameters) do
    local own = bound.arguments[i]
    if own and parameter.kind == "array" and not parameter.const then
      local file <close> = files.open(folder .. "/" .. i)
      local other <close> = own.device:array(own.element, own.shape, "host")
      local bytes <close> = other:as "uchar"
      bytes:write(file:read "a")
      if not (core.same_bits(other, own) or other:matches(own, { typical = true })) then
        errors.unsupported(
          "under CUDA the kernel gives another %s, so it may do other work",
          parameter.name
        )
      end
    end
  end
end

---Raises an error of the kind "unsupported", with the reason, if there are none. The device runs the
---launch once, whether there are or not.
---@param instance hmem.Instance whose arrays hold what the launch finds in them
---@param bound hmem.BoundLaunch
---@return hmem.Counters
function counters.read(instance, bound)
  local folder <close> = tree.temporary()
  local ok, launch = errors.try(counters.prepare, instance, bound, folder.path)
  bound.kernel:launch(bound.options)
  if not ok then
    errors.rethrow(launch)
  end
  local saved = folder.path .. "/report.ncu-rep"
  local options = { "--clock-control", "none", "--export", saved, "--page", "raw" }
  local raw = run_profiler(lists.concat(options, report.options(), launch.words))
  counters.check_result(bound, folder.path)
  local figures = report.figures(raw) or errors.unsupported "ncu gave no counters for this GPU"
  figures.lines = {}
  if next(launch.names) then
    local by_line = { "--page", "source", "--print-source", "cuda,sass", "--import", saved }
    figures.lines = report.lines(run_profiler(by_line), launch.names)
  end
  return figures
end

return counters
