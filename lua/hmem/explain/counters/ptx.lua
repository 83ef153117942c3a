-- Turns the PTX of NVIDIA's OpenCL compiler into PTX that CUDA's driver launches.
local lists = require "hmem.base.lists"

local ptx = {}

local AXES = { "x", "y", "z" }

---OpenCL's driver sets these registers before a launch, and CUDA's does not. The first three offset the
---work-groups' ids, the next three are the global offset, and the last three count the work-groups.
---@param code string
---@param offset integer[]
---@return string
local function without_environment(code, offset)
  return (
    code:gsub("%%envreg(%d)%f[%D]", function(digit)
      local number = tonumber(digit)
      if number >= 6 then
        return "%nctaid." .. (AXES[number - 5] or "x")
      end
      return tostring(offset[number - 2] or 0)
    end)
  )
end

---CUDA passes no pointer to local memory, so each such argument becomes a variable. Nor does it pass
---one to constant memory, which OpenCL's driver then serves as global memory anyway.
---@param code string
---@param launch hmem.SimulatedLaunch
---@param parameters hmem.Parameter[]
---@return string
function ptx.for_cuda(code, launch, parameters)
  local declarations = { "" }
  for i, argument in ipairs(launch.arguments) do
    if argument.kind == "scratch" then
      local name = "hmem_argument_" .. i
      local load = ("ld%%.param(%%.[ub]%%d+%%s+%%%%%%w+, *)%%[%s_param_%d%%]"):format(
        launch.kernel,
        i - 1
      )
      code = code:gsub(load, "mov%1" .. name)
      table.insert(declarations, (".shared .align 128 .b8 %s[%d];"):format(name, argument.bytes))
    elseif parameters[i].space == "constant" then
      code = code:gsub("%.const%f[^%w_]", ".global")
    end
  end
  code = code:gsub("%.ptr%s+%.%a+%s+%.align%s+%d+", "")
  code = code:gsub("%.address_size%s+%d+", function(line)
    return line .. table.concat(declarations, "\n")
  end)
  return without_environment(code, launch.offset or {})
end

---The profiler gives figures by line only for files that it can open. This names one for each file of
---the PTX, in a folder.
---@param code string
---@param folder string
---@return string code
---@return table<string, string> names the compiler's name for each of those
function ptx.with_sources_in(code, folder)
  local names = {}
  code = code:gsub('(%.file%s+(%d+)%s+)"([^\n]-)"[^\n]*', function(start, number, name)
    local path = ("%s/source-%s.cl"):format(folder, number)
    names[path] = name
    return ('%s"%s"'):format(start, path)
  end)
  return code, names
end

---@param launch hmem.SimulatedLaunch
---@return integer[] # the work-groups in each of three dimensions, then a work-group's sides
function ptx.grid_of(launch)
  local groups, sides = {}, {}
  for d = 1, 3 do
    sides[d] = launch.group[d] or 1
    groups[d] = (launch.global[d] or 1) // sides[d]
  end
  return lists.append(groups, sides)
end

return ptx
