-- Hands code to the driver's compiler, around two faults of NVIDIA's (driver 580).
local core = require "hmem.core"
local source = require "hmem.program.source"

local compiler = {}

---Every build goes through this. `hmem tune` puts a function here that has other processes build ahead.
compiler.driver_build = core.build_program

---With argument info on, a kernel that has no arguments becomes PTX that does not parse. This gives
---each such kernel one, which src/core/kernel.c sets and hides. Every line keeps its number.
---@param code string
---@return string
function compiler.fill_empty_kernels(code)
  local bare, parts, copied = source.without_comments(code), {}, 0
  for start, header in bare:gmatch "()%f[%w_]_?_?kernel(%s[^;{]*)" do
    local name_end, inside = header:match "%f[%w_]void%s+[%w_]+%s*()(%b())"
    if inside and (inside:match "^%(%s*%)$" or inside:match "^%(%s*void%s*%)$") then
      local opening = bare:find("%s", start --[[@as integer]]) + name_end - 1
      parts[#parts + 1] = code:sub(copied + 1, opening)
      parts[#parts + 1] = "int hmem_filler" .. inside:gsub("[^\n)]", "")
      copied = opening + #inside - 1
    end
  end
  return table.concat(parts) .. code:sub(copied + 1)
end

---NVIDIA's log ignores #line, and counts the lines of the whole text as those of "<kernel>".
---@param log string
---@param code string
---@return string
function compiler.restore_lines(log, code)
  if not log:find("<kernel>:", 1, true) then
    return log
  end
  local places, name, number = {}, "source", 1
  for line in code:gmatch "([^\n]*)\n?" do
    places[#places + 1] = ("%s:%d"):format(name, number)
    local marked, marked_name = line:match '^#line (%d+) "(.*)"$'
    number = marked and tonumber(marked) or number + 1
    name = marked_name and marked_name:gsub("\\(.)", "%1") or name
  end
  return (log:gsub("<kernel>:(%d+)", function(line)
    return places[tonumber(line)]
  end))
end

---@param device hmem.Device
---@param code string
---@param options string
---@param binary? string built in place of the code
---@return hmem.Program? program nil if the build failed
---@return string? log of a failed build
function compiler.build(device, code, options, binary)
  local input = binary or device.compute_capability and compiler.fill_empty_kernels(code) or code
  local program, log =
    compiler.driver_build(device, input, options, binary and "binary" or "source")
  return program, log and compiler.restore_lines(log, code)
end

return compiler
