-- A source as its device's compiler sees it, with the place of each kernel and what each reaches.
local declarations = require "hmem.program.declarations"
local errors = require "hmem.base.errors"
local lists = require "hmem.base.lists"
local preprocessor = require "hmem.program.preprocessor"
local reach = require "hmem.program.reach"
local signature = require "hmem.program.signature"

local preprocessed = {}

---Bytes of the text, as string.sub takes them.
---@class hmem.TextSpan
---@field first integer
---@field last integer

---@class hmem.ParameterPlace: hmem.TextSpan
---@field name? hmem.TextSpan

---The span is the whole definition, with its attributes.
---@class hmem.KernelPlace: hmem.TextSpan
---@field name hmem.TextSpan
---@field list hmem.TextSpan the parameters, with their parentheses
---@field parameters hmem.ParameterPlace[]
---@field body hmem.TextSpan with its braces

---@class hmem.Preprocessed
---@field text string it has no comment, no macro, and no directive but #pragma
---@field gap? string why the text is not all that the compiler sees
---@field kernels table<string, hmem.KernelPlace>
---@field declarations hmem.Declarations
---@field graph hmem.ReachGraph
local Preprocessed = {}
Preprocessed.__index = Preprocessed

---@param found hmem.Declarations
---@param declaration hmem.FileScopeDeclaration
---@param kernel hmem.Declarator
---@return hmem.KernelPlace
local function place_of(found, declaration, kernel)
  local function span(first, last)
    return { first = found.starts[first], last = found.starts[last] + #found.tokens[last] - 1 }
  end
  local place = span(declaration.first, declaration.last) --[[@as hmem.KernelPlace]]
  place.name = span(kernel.at, kernel.at)
  place.list = span(kernel.first, kernel.last)
  place.body = span(kernel.body, declaration.last)
  place.parameters = lists.map(kernel.parameters, function(parameter)
    local parameter_place = span(parameter.first, parameter.last) --[[@as hmem.ParameterPlace]]
    parameter_place.name = parameter.at and span(parameter.at, parameter.at)
    return parameter_place
  end)
  return place
end

---@param build? hmem.SourceBuild
---@return string text
---@return string? gap
local function read(build)
  if not build then
    return "", "the program has no source"
  end
  local ok, text, gap = errors.catch("misuse", preprocessor.text, build)
  if not ok then
    return "", "the compiler could not expand the source's macros for hmem"
  elseif build.options:lower():find "%-cl%-std=c?l?c%+%+" then
    return text, "the source is C++, which hmem does not read"
  end
  return text, gap
end

---@param build? hmem.SourceBuild
---@return hmem.Preprocessed
function preprocessed.new(build)
  local text, gap = read(build)
  local found, kernels = declarations.find(text), {}
  for _, declaration in ipairs(found.all) do
    local declarator = declaration.declarators[1]
    local name = declarator and declarator.body and signature.as_written(declarator.name)
    if name and found.kernels[name] then
      kernels[name] = place_of(found, declaration, declarator)
    end
  end
  local graph = reach.graph(found)
  graph.unknown = gap or graph.unknown
  local fields = { text = text, gap = gap, kernels = kernels, declarations = found, graph = graph }
  return setmetatable(fields, Preprocessed)
end

---@param kernel string
---@return hmem.Reach
function Preprocessed:reach(kernel)
  return reach.of(self.graph, kernel)
end

---The text of a kernel and of all that it reaches, with the names as the user wrote them.
---@param kernel string
---@return string
function Preprocessed:text_of(kernel)
  local found = self.declarations
  local parts = lists.map(reach.declarations(self.graph, kernel), function(declaration)
    return self.text:sub(found.starts[declaration.first], found.starts[declaration.last])
  end)
  return signature.as_written(table.concat(parts, "\n"))
end

return preprocessed
