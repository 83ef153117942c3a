-- Asks the compiler to unroll the innermost loops further than it would. A launch of few work-items
-- waits for memory, and unrolling lets each have many loads in flight. A hint changes no result, so this
-- has no condition.
local unroll = { id = "unroll" }

local MOST_TURNS = 256
-- NVIDIA's assembler keeps to about 32 registers unless it is given a limit, and each load in flight
-- needs one.
local ALL_REGISTERS = "-cl-nv-maxrregcount=255"
local DEPTH = { ["("] = 1, ["{"] = 1, [")"] = -1, ["}"] = -1 }

---Whether the statement that starts with the `for` at a place holds no other loop.
---@param tokens string[]
---@param place integer
---@return boolean
local function is_innermost(tokens, place)
  local depth = 0
  for i = place + 1, #tokens do
    depth = depth + (DEPTH[tokens[i]] or 0)
    if tokens[i] == "for" or tokens[i] == "while" then
      return false
    elseif depth == 0 and (tokens[i] == ";" or tokens[i] == "}") then
      break
    end
  end
  return true
end

---Whether the loop at a place follows a #pragma, a _Pragma("...") or an opencl_unroll_hint attribute.
---@param code string
---@param found hmem.Declarations
---@param place integer
---@return boolean
local function has_hint(code, found, place)
  local before = table.concat(found.tokens, "", math.max(place - 6, 1), place - 1)
  return code:sub(found.starts[place - 1], found.starts[place]):find "#%s*pragma" ~= nil
    or before:find "_Pragma%(0%)$" ~= nil
    or before:find "opencl_unroll_hint" ~= nil
end

---The innermost `for` loops that have no hint of their own, in the kernel and in any function.
---@param code string
---@param found hmem.Declarations
---@param name string the kernel's
---@return integer[] places
local function loops_of(code, found, name)
  local places, tokens = {}, found.tokens
  for _, declaration in ipairs(found.all) do
    local declarator = declaration.declarators[1]
    if declarator and (not declaration.specifiers.has.kernel or declarator.name == name) then
      for place = declaration.first, declaration.last do
        if
          tokens[place] == "for"
          and is_innermost(tokens, place)
          and not has_hint(code, found, place)
        then
          table.insert(places, place)
        end
      end
    end
  end
  return places
end

---@param subject hmem.Subject
---@return hmem.Obstacle?
function unroll.obstacle(subject)
  if subject.text == "" then
    return "no_source"
  elseif not loops_of(subject.text, subject.found, subject.name)[1] then
    return "nothing_to_change"
  end
end

---@alias hmem.Unrolling { turns: integer, option?: string }

---@param subject hmem.Subject
---@param choices hmem.Choices
---@return hmem.Unrolling[]
function unroll.choices(subject, choices)
  local current = choices.unroll
  if current then
    return {
      { turns = math.min(2 * current.turns, MOST_TURNS), option = current.option },
      { turns = math.max(current.turns // 2, 2), option = current.option },
    }
  elseif subject.device.compute_capability then
    return {
      { turns = 16 },
      { turns = 16, option = ALL_REGISTERS },
      { turns = 64, option = ALL_REGISTERS },
    }
  end
  return { { turns = 8 }, { turns = 32 } }
end

---@param draft hmem.Draft
---@param unrolling hmem.Unrolling
function unroll.apply(draft, unrolling)
  local starts, hint = draft.found.starts, ("#pragma unroll %d\n"):format(unrolling.turns)
  for _, place in ipairs(loops_of(draft.text, draft.found, draft.subject.name)) do
    local indent = draft.text:sub(starts[place - 1], starts[place] - 1):match "\n([ \t]*)$"
    if indent then
      draft:insert_before(place, hint .. indent)
    else
      draft:insert_before(place, "\n" .. hint)
    end
  end
  draft.options[#draft.options + 1] = unrolling.option
end

---@param _ hmem.Subject
---@param unrolling hmem.Unrolling
---@return string
function unroll.describe(_, unrolling)
  local words = ("inner loops unrolled %d times"):format(unrolling.turns)
  if unrolling.option then
    return ("%s, built with %s"):format(words, unrolling.option)
  end
  return words
end

return unroll
