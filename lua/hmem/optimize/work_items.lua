-- Lets a kernel run in another geometry, while exactly the original work-items run with their own ids,
-- sizes and offset. The kernel becomes a function of one original work-item, and a new kernel of the
-- same name calls that. Every function that asks about its work-item is handed the answers.
local integers = require "hmem.base.integers"
local lists = require "hmem.base.lists"
local text = require "hmem.base.text"

local work_items = {}

local INDENT = "    "

local ITEM = "typedef struct { ulong id[3], size[3], offset[3]; } hmem_Item;\n"
-- For the program's other kernels, whose geometry stays.
local OWN_ITEM = [[

    hmem_Item hmem_item = {{get_global_id(0), get_global_id(1), get_global_id(2)},
                           {get_global_size(0), get_global_size(1), get_global_size(2)},
                           {get_global_offset(0), get_global_offset(1), get_global_offset(2)}};]]

-- What stands for each of OpenCL's functions. It is defined only if it is used.
local ANSWERS = {
  get_global_id = "(hmem_Item hmem_item, uint hmem_d) { return hmem_d < 3 ? hmem_item.id[hmem_d] : 0; }",
  get_global_size = "(hmem_Item hmem_item, uint hmem_d) { return hmem_d < 3 ? hmem_item.size[hmem_d] : 1; }",
  get_global_offset = "(hmem_Item hmem_item, uint hmem_d) { return hmem_d < 3 ? hmem_item.offset[hmem_d] : 0; }",
  get_global_linear_id = [[(hmem_Item hmem_item) {
    size_t hmem_id = 0;
    for (int hmem_d = 2; hmem_d >= 0; hmem_d--)
        hmem_id = hmem_id * hmem_item.size[hmem_d] + hmem_item.id[hmem_d] - hmem_item.offset[hmem_d];
    return hmem_id;
}]],
}

---Why a kernel must keep its geometry, if it must.
---@param subject hmem.Subject
---@return hmem.Obstacle?
function work_items.obstacle(subject)
  local reach = subject.reach
  if reach.observes_group then
    return "observes_group"
  elseif reach.atomics or reach.volatile then
    return "communicates"
  elseif subject.overlaps then
    return "overlaps"
  elseif reach.kernels[1] then
    return "calls_kernel"
  end
end

-- For a launch that left its work-group to the driver, by its dimensions.
local USUAL_GROUPS = { { 256 }, { 32, 8 }, { 32, 4, 2 } }

---The work-group to start from, where a rewrite needs one.
---@param subject hmem.Subject
---@return integer[]
function work_items.usual_group(subject)
  return subject.group or USUAL_GROUPS[#subject.global]
end

---The names of the functions that ask about their work-item, directly or through others.
---@param draft hmem.Draft
---@return table<string, true>
local function askers(draft)
  local asking, is_complete = {}, false
  while not is_complete do
    is_complete = true
    for _, declaration in ipairs(draft.found.all) do
      local declarator = declaration.declarators[1]
      local name = declarator and declarator.body and draft:token(declarator.at)
      if name and not asking[name] and not declaration.specifiers.has.kernel then
        for place = declarator.body, declaration.last do
          local token = draft:token(place)
          if ANSWERS[token] or asking[token] then
            asking[name], is_complete = true, false
            break
          end
        end
      end
    end
  end
  return asking
end

---Puts one more parameter or argument first in the list that follows a name.
---@param draft hmem.Draft
---@param name_place integer
---@param words string
local function prepend(draft, name_place, words)
  local opening = name_place + 1
  if draft:token(opening + 1) == "void" and draft:token(opening + 2) == ")" then
    draft:replace(opening + 1, words)
  elseif draft:token(opening + 1) == ")" then
    draft:insert_after(opening, words)
  else
    draft:insert_after(opening, words .. ", ")
  end
end

---Hands `hmem_item` to every function that asks. A use that this misses, such as `(f)(x)`, then lacks an
---argument and does not build, so it cannot give a wrong answer.
---@param draft hmem.Draft
---@return string definitions of the answers that are used
local function pass_item(draft)
  local asking, used = askers(draft), {}
  for _, declaration in ipairs(draft.found.all) do
    local declared, has_passed = {}, false
    for _, declarator in ipairs(declaration.declarators) do
      declared[declarator.at] = true
    end
    local is_other_kernel = declaration.specifiers.has.kernel and declaration ~= draft.declaration
    for place = declaration.first, declaration.last do
      local token = draft:token(place)
      local is_answered = ANSWERS[token] and not is_other_kernel
      if is_answered then
        used[token] = true
        draft:replace(place, "hmem_" .. token)
      end
      if (is_answered or asking[token]) and draft:token(place + 1) == "(" then
        prepend(draft, place, declared[place] and "hmem_Item hmem_item" or "hmem_item")
        has_passed = true
      end
    end
    if is_other_kernel and has_passed then
      draft:insert_after(declaration.declarators[1].body, OWN_ITEM)
    end
  end
  prepend(draft, draft.kernel.at, "hmem_Item hmem_item")
  return table.concat(lists.map(lists.sorted_keys(used), function(name)
    return ("size_t hmem_%s%s\n"):format(name, ANSWERS[name])
  end))
end

---The global size of the new launch. src/capture/ works it out in the same way for other sizes.
---@param draft hmem.Draft
---@return integer[] global
---@return boolean[] is_padded by dimension: some new work-items have no original
function work_items.global(draft)
  local global, is_padded = {}, {}
  for d, original in ipairs(draft.order) do
    local size, span = draft.subject.global[original], draft.items[d] * draft.group[d]
    global[d] = integers.divide_up(size, span) * draft.group[d]
    is_padded[d] = size % span ~= 0
  end
  return global, is_padded
end

---The C for the original work-item's index, without its offset, in dimension `d` of the new launch.
---Along the first dimension neighbours stay neighbours, so that their accesses still coalesce.
---@param d integer from 1
---@param items integer
---@return string
local function index_in(d, items)
  if items == 1 then
    return ("get_global_id(%d)"):format(d - 1)
  elseif d == 1 then
    return ("(get_group_id(0) * %d + hmem_k) * get_local_size(0) + get_local_id(0)"):format(items)
  end
  return ("get_global_id(%d) * %d + hmem_k"):format(d - 1, items)
end

---The statements that run one original work-item.
---@param draft hmem.Draft
---@param call string
---@return string[]
local function item_statements(draft, call)
  local subject, is_fixed = draft.subject, draft.conditions.sizes
  local _, is_padded = work_items.global(draft)
  local statements, tests, ids, sizes, offsets = {}, {}, { "0", "0", "0" }, {}, {}
  for d, lane in ipairs { "x", "y", "z" } do
    if is_fixed then
      sizes[d], offsets[d] = subject.global[d] or 1, subject.offset[d] or 0
    else
      sizes[d], offsets[d] = "hmem_size." .. lane, "hmem_offset." .. lane
    end
  end
  for d, original in ipairs(draft.order) do
    local index = "hmem_index" .. original - 1
    table.insert(statements, ("size_t %s = %s;"):format(index, index_in(d, draft.items[d])))
    ids[original] = offsets[original] == 0 and index or ("%s + %s"):format(index, offsets[original])
    if is_padded[d] or not is_fixed then
      table.insert(tests, ("%s < %s"):format(index, sizes[original]))
    end
  end
  local item = "hmem_Item hmem_item = {{%s}, {%s}, {%s}};"
  table.insert(statements, item:format(text.join(ids), text.join(sizes), text.join(offsets)))
  if tests[1] then
    return lists.append(
      statements,
      { ("if (%s)"):format(text.join(tests, " && ")), INDENT .. call }
    )
  end
  return lists.append(statements, { call })
end

---@param statements string[]
---@return string[]
local function indented(statements)
  return lists.map(statements, function(statement)
    return INDENT .. statement
  end)
end

---@param draft hmem.Draft
---@param inner string the name of the function that the kernel has become
---@return string # the new kernel
local function wrapper(draft, inner)
  local parameters, arguments = {}, { "hmem_item" }
  for i, parameter in ipairs(draft.kernel.parameters) do
    parameters[i] = draft:render(parameter.first, parameter.last)
    arguments[i + 1] = draft:token_now(parameter.at)
  end
  if draft.takes_sizes then
    table.insert(parameters, "ulong4 hmem_size, ulong4 hmem_offset")
  end
  local body = item_statements(draft, ("%s(%s);"):format(inner, text.join(arguments)))
  local items = math.max(table.unpack(draft.items))
  if items > 1 then
    local loop =
      { "#pragma unroll", ("for (int hmem_k = 0; hmem_k < %d; hmem_k++) {"):format(items) }
    body = lists.append(lists.append(loop, indented(body)), { "}" })
  end
  local kernel = "\n\nkernel void %s(%s) {\n%s\n}"
  return kernel:format(draft.subject.name, text.join(parameters), text.join(indented(body), "\n"))
end

---Turns the kernel into a function of one work-item. Only a kernel may declare a variable in constant
---memory, so one that might do that stays a kernel.
---@param draft hmem.Draft
---@param name string
local function make_function(draft, name)
  local kernel, declaration, head =
    draft.kernel, draft.declaration, "__attribute__((always_inline))"
  for place = kernel.body, declaration.last do
    if draft:token(place):find "^_?_?constant$" then
      head = "kernel __attribute__((always_inline))"
    end
  end
  draft:remove(declaration.first, kernel.at)
  draft:replace(kernel.at, ("%s void %s"):format(head, name))
  draft:remove(kernel.last + 1, kernel.body - 1) -- attributes that only a kernel may have
end

---Completes a draft's geometry, and edits its source to match. A work-group that divides a fixed size
---needs no edit.
---@param draft hmem.Draft
function work_items.finish(draft)
  local subject, is_mapped = draft.subject, draft.order or draft.items
  if not (is_mapped or draft.group) then
    return
  end
  draft.conditions.sizes = draft.conditions.sizes or draft.may_fix_sizes
  draft.group = draft.group or work_items.usual_group(subject)
  draft.order = draft.order or { table.unpack({ 1, 2, 3 }, 1, #subject.global) }
  draft.items = draft.items or { table.unpack({ 1, 1, 1 }, 1, #subject.global) }
  local _, is_padded = work_items.global(draft)
  if not is_mapped and draft.conditions.sizes and not lists.find(is_padded, true) then
    return
  end
  -- A launch that passes its sizes has no offset of its own, which the new kernel relies on.
  draft.takes_sizes = not draft.conditions.sizes or math.max(table.unpack(subject.offset)) > 0
  local inner = "hmem_item_of_" .. subject.name
  draft:remove_prototypes()
  draft:insert_after(draft.declaration.last, wrapper(draft, inner))
  draft.prelude = ITEM .. pass_item(draft)
  make_function(draft, inner)
end

return work_items
