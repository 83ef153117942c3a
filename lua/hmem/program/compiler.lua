-- Hands code to the driver's compiler, around two faults of NVIDIA's (driver 580).
local c_text = require "hmem.program.c_text"
local core = require "hmem.core"
local signature = require "hmem.program.signature"

local compiler = {}

---Spent in the driver's compiler so far.
compiler.seconds = 0

---The arguments of core.build_program, which another process could pass to it.
---@class hmem.BuildRequest
---@field code string
---@field options string
---@field form "source"|"spirv"|"binary"

---For a coroutine, a function that is called before each of its builds.
---@type table<thread, fun(device: hmem.Device, request: hmem.BuildRequest)>
compiler.listeners = setmetatable({}, { __mode = "k" })

---With argument info on, a kernel that has no arguments becomes PTX that does not parse. This gives
---each such kernel one, which src/core/kernel.c sets and hides. Every line keeps its number.
---@param code string
---@return string
function compiler.fill_empty_kernels(code)
  local bare, parts, copied = c_text.without_comments(code), {}, 0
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
    if marked then
      number, name = math.tointeger(marked) or 0, marked_name:gsub("\\(.)", "%1")
    else
      number = number + 1
    end
  end
  return (log:gsub("<kernel>:(%d+)", function(line)
    return places[tonumber(line)]
  end))
end

---A log in the names and lines of the user's files.
---@param log string
---@param code string
---@return string
function compiler.tidy_log(log, code)
  local plain = log:gsub(" <Spelling=[^\n]-_builtin_renames%.h[%d:]*>", "")
  return compiler.restore_lines(signature.as_written(plain), code)
end

---@param device hmem.Device
---@param code string
---@param options string
---@param form? "source"|"spirv"|"binary" what the code is
---@return hmem.Program? program nil if the build failed
---@return string? log of a failed build
function compiler.build(device, code, options, form)
  form = form or "source"
  local filled = form == "source"
    and device.compute_capability
    and compiler.fill_empty_kernels(code)
  local listener = compiler.listeners[coroutine.running()]
  if listener then
    listener(device, { code = filled or code, options = options, form = form })
  end
  local started = core.now()
  local program, log = core.build_program(device, filled or code, options, form)
  compiler.seconds = compiler.seconds + core.now() - started
  if log and form == "source" then
    log = compiler.tidy_log(log, code)
  end
  return program, log
end

return compiler
