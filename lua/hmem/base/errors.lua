-- Errors are strings that start with the script's line. Their kind decides what the runner does.
local core = require "hmem.core"
require "hmem.base.paths" -- tells the core which lines are hmem's own

local errors = {}

---@alias hmem.ErrorKind "misuse"|"unsupported"|"memory"|"input"|"runtime"|"cancelled"|"wrong"|"script"

---@class hmem.Problem
---@field kind hmem.ErrorKind
---@field cause string without the script's line
---@field position? string the script's line, such as "a.lua:3: "
---@field status? integer the OpenCL status of the call that failed
---@field message string what to show

---@param kind hmem.ErrorKind
---@return fun(format: string, ...: any): any # which never returns
local function raiser(kind)
  return function(format, ...)
    core.raise(kind, format:format(...))
  end
end

---The script called hmem wrongly.
errors.misuse = raiser "misuse"
---The device lacks something: a case is skipped.
errors.unsupported = raiser "unsupported"
---The user's command line or file is at fault: the run ends with status 2.
errors.input = raiser "input"
---The system or the driver failed.
errors.runtime = raiser "runtime"

---A kernel ran, and failed a check. No line of the script is to blame.
---@param why any
function errors.wrong(why)
  core.raise("wrong", "wrong result: " .. tostring(why), "")
end

---Tells the user something on standard error, and goes on.
---@param format string
function errors.warn(format, ...)
  io.stderr:write("hmem: ", format:format(...), "\n")
end

---For a `<close>` variable: `action` runs when the block ends, by an error too.
---@param action fun()
---@return table
function errors.finally(action)
  return setmetatable({}, { __close = action })
end

function errors.stop_if_cancelled()
  if core.cancelled() then
    core.raise("cancelled", "interrupted")
  end
end

---@param thrown any
---@return hmem.Problem
function errors.problem(thrown)
  local kind, cause, position, status = core.classify(thrown)
  local message = tostring(thrown)
  if kind == "input" or kind == "cancelled" then -- the script's line is not to blame for these
    message = cause --[[@as string]]
  end
  if position == "" then
    position = nil
  end
  if status == 0 then
    status = nil
  end
  return {
    kind = kind or "script",
    cause = cause or message,
    status = status,
    position = position,
    message = message,
  }
end

---Lua calls no message handler when it runs out of memory, or when the handler itself fails.
local function with_problem(ok, result, ...)
  if not ok and type(result) == "string" then
    local kind = result == "not enough memory" and "memory" or "script"
    return false, { kind = kind, cause = result, message = result }
  end
  return ok, result, ...
end

---Like pcall, but a failure returns a problem: a table with the error's kind and message.
---@param action function
---@return boolean ok
---@return any ...
function errors.try(action, ...)
  return with_problem(xpcall(action, errors.problem, ...))
end

---@param problem hmem.Problem
function errors.rethrow(problem)
  if problem.kind == "script" then
    error(problem.message, 0)
  end
  core.raise(problem.kind, problem.cause, problem.position, problem.status)
end

local function rethrow_others(kinds, ok, result, ...)
  if not ok and not kinds:find(result.kind, 1, true) then
    errors.rethrow(result)
  end
  return ok, result, ...
end

---Like errors.try, for some kinds of problem. Any other is raised again.
---@param kinds string such as "misuse|unsupported"
---@param action function
---@return boolean ok
---@return any ...
function errors.catch(kinds, action, ...)
  return rethrow_others(kinds, errors.try(action, ...))
end

---The command's exit status for a problem.
---@param problem hmem.Problem
---@return integer
function errors.status(problem)
  return ({ input = 2, cancelled = 130 })[problem.kind] or 1
end

return errors
