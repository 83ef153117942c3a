-- Asks the compiler to unroll the innermost loops further than it would. A launch of few work-items
-- waits for memory, and unrolling lets each have many loads in flight. A hint changes no result, so this
-- has no condition.
local unroll = { id = "unroll" }

local FIRST_CHOICES, MOST_TURNS = { 8, 32 }, 256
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

---The innermost `for` loops that have no hint of their own, in the kernel and in any function.
---@param code string
---@param found hmem.Declarations
---@param name string the kernel's
---@return integer[] places
local function loops_of(code, found, name)
  local places, tokens, starts = {}, found.tokens, found.starts
  for _, declaration in ipairs(found.all) do
    local declarator = declaration.declarators[1]
    if declarator and (not declaration.specifiers.has.kernel or declarator.name == name) then
      for place = declaration.first, declaration.last do
        if tokens[place] == "for" and is_innermost(tokens, place) then
          local has_hint = code:sub(starts[place - 1], starts[place]):find "#%s*pragma"
          if not has_hint and tokens[place - 4] ~= "_Pragma" then
            table.insert(places, place)
          end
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

---@param _ hmem.Subject
---@param choices hmem.Choices
---@return integer[]
function unroll.choices(_, choices)
  local turns = choices.unroll
  if not turns then
    return FIRST_CHOICES
  end
  return { math.min(2 * turns, MOST_TURNS), math.max(turns // 2, 2) }
end

---@param draft hmem.Draft
---@param turns integer
function unroll.apply(draft, turns)
  for _, place in ipairs(loops_of(draft.text, draft.found, draft.subject.name)) do
    local starts = draft.found.starts
    local indent = draft.text:sub(starts[place - 1], starts[place] - 1):match "\n([ \t]*)$"
    local hint = ("#pragma unroll %d\n"):format(turns)
    draft:insert_before(place, indent and hint .. indent or "\n" .. hint)
  end
end

---@param _ hmem.Subject
---@param turns integer
---@return string
function unroll.describe(_, turns)
  return ("inner loops unrolled %d times"):format(turns)
end

return unroll
