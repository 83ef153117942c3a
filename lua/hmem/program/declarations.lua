-- Finds the names of a source's types, fields and kernel parameters, in text whose macros are already
-- expanded. What each is, and where it lies, is asked of the compiler in layout.lua, so this needs to
-- understand very little C.
local c_text = require "hmem.program.c_text"
local signature = require "hmem.program.signature"

local declarations = {}

---What a declaration says before its names.
---@class hmem.Specifiers
---@field base? string such as "unsigned int", "Row" or "struct Node"
---@field body? hmem.Body a struct or union that is defined on the spot
---@field has table<string, boolean> its qualifiers, without leading underscores, and `enum` if it defines one
---@field is_plain? boolean of a field: its declaration has no attribute, and defines no type

---@class hmem.Declarator
---@field name? string
---@field specifiers hmem.Specifiers
---@field dimensions string[] the text of each, as far as the first pointer
---@field pointers integer
---@field rows? string[] the dimensions of what it points to
---@field parameters? hmem.Declarator[] of a function
---@field position? integer of a typedef, among the tokens
---@field fixed? boolean its outermost pointer is itself const or constant
---@field first? integer a parameter's first token, or the parenthesis that opens a function's list
---@field last? integer likewise its last
---@field at? integer the token that is its name
---@field body? integer the brace that opens a function's body

---@class hmem.Body
---@field fields hmem.Declarator[] those of a nameless struct or union inside it too
---@field union boolean some fields share their bytes

---@class hmem.Declarations each by its name as the user wrote it
---@field types table<string, hmem.Declarator> typedefs, and tags such as "struct Node"
---@field kernels table<string, hmem.Declarator[]>
---@field tokens string[] the code's, with its attributes
---@field starts integer[] where each token is in the code
---@field all hmem.FileScopeDeclaration[] in order; together they hold every token

---What stands at file scope up to a semicolon, or to the end of a function.
---@class hmem.FileScopeDeclaration
---@field specifiers hmem.Specifiers
---@field declarators hmem.Declarator[]
---@field first integer token
---@field last integer

local is_name, word_set = c_text.is_name, c_text.word_set

local CLOSERS = { ["("] = ")", ["["] = "]", ["{"] = "}" }
local IGNORED = word_set "__attribute__ __attribute __declspec _Pragma _Alignas _Static_assert"
local BASIC = word_set "void char short int long signed unsigned float double half bool"
local TAGS = word_set "struct union enum"
local SPACES = word_set "global constant local"
local ACCESSES = word_set "read_only write_only read_write"
local OPERATORS = word_set "_Atomic typeof __typeof __typeof__"
local QUALIFIERS = word_set [[typedef kernel const volatile restrict static extern inline pipe
  global local constant private generic read_only write_only read_write]]

---@param tokens string[]
---@param position integer of an opening bracket
---@return integer position after its partner
local function skip_group(tokens, position)
  local opener, depth = tokens[position], 0
  repeat
    local token = tokens[position]
    if token == opener then
      depth = depth + 1
    elseif token == CLOSERS[opener] then
      depth = depth - 1
    end
    position = position + 1
  until depth == 0 or not token
  return position
end

---@param tokens string[]
---@return string[] kept all but the attributes
---@return integer[] places of each among the given tokens
local function without_attributes(tokens)
  local kept, places, position = {}, {}, 1
  while tokens[position] do
    if IGNORED[tokens[position]] and tokens[position + 1] == "(" then
      position = skip_group(tokens, position + 1)
    else
      if tokens[position] ~= "__extension__" then
        kept[#kept + 1], places[#places + 1] = tokens[position], position
      end
      position = position + 1
    end
  end
  return kept, places
end

---@param token? string
---@return string? qualifier "global" for __global too
local function qualifier(token)
  local word = token and (token:match "^__(.-)_?_?$" or token)
  return QUALIFIERS[word] and word
end

---@class hmem.DeclarationParser
---@field tokens string[]
---@field places integer[] of each of those among `found.tokens`
---@field position integer
---@field found hmem.Declarations
local Parser = {}
Parser.__index = Parser

---@return string?
function Parser:peek()
  return self.tokens[self.position]
end

---Where a token is among those of the code, which has attributes too.
---@param offset integer from the next token
---@return integer
function Parser:place(offset)
  return self.places[self.position + offset] or #self.found.tokens
end

---Passes a token, or a bracket with all that it holds.
---@return string passed
function Parser:next()
  local start = self.position
  if CLOSERS[self:peek()] then
    self.position = skip_group(self.tokens, start)
  else
    self.position = start + 1
  end
  return table.concat(self.tokens, " ", start, math.min(self.position - 1, #self.tokens))
end

---Reads what is between a pair of brackets, one item after another.
---@param read_item fun()
function Parser:inside(read_item)
  local stop = skip_group(self.tokens, self.position)
  self.position = self.position + 1
  while self.position < stop - 1 and self:peek() do
    read_item()
  end
  self.position = stop
end

---@param union boolean
---@return hmem.Body
function Parser:body(union)
  local body = { fields = {}, union = union }
  self:inside(function()
    local start, before = self.position, self:place(-1)
    local fields, specifiers = self:declaration()
    local has_attributes = self:place(-1) - before > self.position - start
    specifiers.is_plain = not (has_attributes or specifiers.body or specifiers.has.enum)
    if not fields[1] and specifiers.body and not specifiers.base then
      fields, body.union = specifiers.body.fields, body.union or specifiers.body.union
    end
    table.move(fields, 1, #fields, #body.fields + 1, body.fields)
  end)
  return body
end

---At `struct`, `union` or `enum`.
---@param specifiers hmem.Specifiers
function Parser:tagged(specifiers)
  local keyword = self:next()
  if is_name(self:peek()) then
    specifiers.base = keyword .. " " .. self:next()
  end
  if self:peek() == "{" and keyword == "enum" then
    self:next()
    specifiers.base, specifiers.has.enum = specifiers.base or "int", true
  elseif self:peek() == "{" then
    specifiers.body = self:body(keyword == "union")
    local name = specifiers.base
    if name then
      self.found.types[signature.as_written(name)] =
        { name = name, specifiers = specifiers, dimensions = {}, pointers = 0 }
    end
  end
end

---@return hmem.Specifiers
function Parser:specifiers()
  local specifiers = { has = {} }
  while true do
    local token = self:peek()
    if qualifier(token) then
      specifiers.has[qualifier(self:next())] = true
    elseif BASIC[token] and specifiers.base then
      specifiers.base = specifiers.base .. " " .. self:next()
    elseif specifiers.base or specifiers.body or not is_name(token) then
      return specifiers
    elseif TAGS[token] then
      self:tagged(specifiers)
    else
      specifiers.base = self:next()
      if OPERATORS[token] and self:peek() == "(" then
        specifiers.base = token .. self:next():gsub("^%( (.*) %)$", "(%1)")
      end
    end
  end
end

---@return hmem.Declarator[]
function Parser:parameters()
  local list = {}
  self:inside(function()
    local first = self:place(-1) + 1
    local parameter = self:declarator(self:specifiers())
    parameter.first, parameter.last = first, self:place(0) - 1
    list[#list + 1] = parameter
    self:next()
  end)
  local first = list[1]
  if first and first.specifiers.base == "void" and first.pointers == 0 then
    return {}
  end
  return list
end

---Reads a name with its stars, parentheses and dimensions.
---@param specifiers hmem.Specifiers
---@return hmem.Declarator
function Parser:declarator(specifiers)
  local stars, fixed = 0, false
  while self:peek() == "*" or qualifier(self:peek()) do
    local word = qualifier(self:next())
    if not word then
      stars, fixed = stars + 1, false
    elseif word == "const" or word == "constant" then
      fixed = true
    end
  end
  local declarator = { specifiers = specifiers, dimensions = {}, pointers = 0 }
  if self:peek() == "(" then
    local stop = skip_group(self.tokens, self.position)
    self.position = self.position + 1
    declarator, self.position = self:declarator(specifiers), stop
  elseif is_name(self:peek()) then
    declarator.at = self:place(0)
    declarator.name = self:next()
  end
  if declarator.pointers == 0 then
    declarator.fixed = fixed
  else
    declarator.rows = {}
  end
  while self:peek() == "[" do
    table.insert(declarator.rows or declarator.dimensions, (self:next():gsub(" ", "")))
  end
  if self:peek() == "(" then
    declarator.first = self:place(0)
    declarator.parameters = self:parameters()
    declarator.last = self:place(-1)
  end
  declarator.pointers = declarator.pointers + stars
  return declarator
end

---Reads up to a semicolon, or to the end of a function.
---@return hmem.Declarator[] named
---@return hmem.Specifiers
function Parser:declaration()
  local specifiers, list = self:specifiers(), {}
  while true do
    local declarator = self:declarator(specifiers)
    if declarator.name then
      list[#list + 1] = declarator
    end
    local token
    repeat
      token = self:peek()
      if token == "{" and declarator.parameters then
        declarator.body = self:place(0)
      end
      self:next()
      if token == ";" or token == "}" or not token or declarator.body then
        return list, specifiers
      end
    until token == ","
  end
end

---@param code string with its macros expanded
---@return hmem.Declarations
function declarations.find(code)
  local found = { types = {}, kernels = {}, all = {} }
  found.tokens, found.starts = c_text.tokens(code)
  local parser = setmetatable({ position = 1, found = found }, Parser)
  parser.tokens, parser.places = without_attributes(found.tokens)
  local first = 1
  while parser:peek() do
    local list, specifiers = parser:declaration()
    local last = parser:place(-1)
    table.insert(
      found.all,
      { specifiers = specifiers, declarators = list, first = first, last = last }
    )
    first = last + 1
    for _, declarator in ipairs(list) do
      local name = signature.as_written(declarator.name)
      if specifiers.has.typedef then
        declarator.position, found.types[name] = parser.position, found.types[name] or declarator
      elseif specifiers.has.kernel then
        found.kernels[name] = declarator.parameters
      end
    end
  end
  return found
end

---The typedef or the tagged struct that a declarator's type is named after.
---@param found hmem.Declarations
---@param declarator hmem.Declarator
---@return hmem.Declarator?
function declarations.origin(found, declarator)
  local base = declarator.specifiers.base
  if not base or declarator.specifiers.body then
    return nil
  end
  local origin = found.types[signature.as_written(base:match "^_?_?typeof_?_?%((.*)%)$" or base)]
  -- Only an earlier typedef counts, or `typedef size_t Size; typedef Size size_t;` would be a loop.
  if origin and (origin.position or 0) < (declarator.position or math.huge) then
    return origin
  end
end

---The name that is left when typedefs that only rename a type have been followed.
---@param found hmem.Declarations
---@param name string
---@return string
function declarations.underlying(found, name)
  local declarator = found.types[name] --[[@as hmem.Declarator?]]
  while declarator and declarator.pointers == 0 and not declarator.dimensions[1] do
    name = declarator.specifiers.base or name
    declarator = declarations.origin(found, declarator)
  end
  return name
end

---A kernel's parameter in the words that a driver would use, for the drivers that say nothing.
---@param found hmem.Declarations
---@param declarator hmem.Declarator
---@return { name?: string, type: string, space?: string, const?: boolean, access?: string }
function declarations.parameter(found, declarator)
  local parameter, each = { name = declarator.name }, declarator --[[@as hmem.Declarator?]]
  while each do
    local has, base = each.specifiers.has, each.specifiers.base or "struct"
    for word in pairs(has) do
      if SPACES[word] then
        parameter.space = word
      elseif ACCESSES[word] then
        parameter.access = word
      end
    end
    if not parameter.type and each.dimensions[1] then
      -- As a parameter, an array is a pointer to its first row.
      parameter.type = base
        .. ("*"):rep(each.pointers)
        .. table.concat(each.dimensions, "", 2)
        .. "*"
    elseif not parameter.type and each.pointers > 0 then
      parameter.type = base .. ("*"):rep(each.pointers - 1) .. table.concat(each.rows or {}) .. "*"
    end
    parameter.const = parameter.const or parameter.type and has.const
    each = declarations.origin(found, each)
  end
  parameter.type = parameter.type or declarator.specifiers.base or "struct"
  if declarator.specifiers.has.pipe then
    parameter.type = "pipe " .. parameter.type
  end
  parameter.access = parameter.access or "read_only"
  return parameter
end

return declarations
