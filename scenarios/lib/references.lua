-- Inputs and checks for arrays too large to handle on the host. The kernels of references.cl make
-- both on the device.
local references = {}

local FILE = "references.cl"

---Runs a kernel of references.cl, with a work-item for each element of its first argument.
---@param name string
---@param array hmem.Array
---@return hmem.Array array
function references.run(name, array, ...)
  local program <close> = array.device:program { file = FILE }
  local kernel <close> = program:kernel(name):bind(array, ...)
  kernel:launch({ global = #array, group = #array % 64 == 0 and 64 or 1 }):close()
  return array
end

---@param kernel string
---@param type string
---@return fun(device: hmem.Device, shape: hmem.Sizes, seed?: integer): hmem.Array
local function random_input(kernel, type)
  return function(device, shape, seed)
    local seed_word <close> = device:array("uint", 1):random(seed or 1)
    return references.run(kernel, device:array(type, shape), seed_word)
  end
end

references.random_words = random_input("scramble", "uint")
---Floats from 0 to 1.
references.random_reals = random_input("scramble_reals", "float")
---Floats that are whole numbers from 1 to 4.
references.random_small = random_input("scramble_small", "float")

---As `actual:matches(expected)`, for words. It downloads nothing unless they differ.
---@param actual hmem.Array
---@param expected hmem.Array
---@return boolean?
---@return string? why
function references.same_words(actual, expected)
  local differs <close> = actual.device:array("uint", 1):fill(0)
  references.run("flag_difference", actual, expected, differs)
  if differs:read()[1] == 0 then
    return true
  end
  return actual:matches(expected)
end

---A `verify` that compares an output with what a reference kernel makes.
---@param output hmem.Array
---@param reference any[] the kernel's name, and its arguments after the output
---@param within? hmem.MatchOptions for reals; words must be the same
---@return fun(): boolean?, string?
function references.check(output, reference, within)
  return function()
    local expected <close> = output.device:array(output.type, output.shape)
    references.run(reference[1], expected, table.unpack(reference, 2))
    if within then
      return output:matches(expected, within)
    end
    return references.same_words(output, expected)
  end
end

return references
