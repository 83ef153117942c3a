-- Describes a snapshot as a kernel scenario's `arrays` and launch. The library saw only bytes; the
-- kernel's signature says what they are.
local errors = require "hmem.base.errors"
local images = require "hmem.device.images"
local lists = require "hmem.base.lists"

local launch_table = {}

-- OpenCL's numbers.
local IMAGE_TYPES = {
  [0x10F1] = { dimensions = 2 },
  [0x10F2] = { dimensions = 3 },
  [0x10F3] = { dimensions = 3, layered = true },
  [0x10F4] = { dimensions = 1 },
  [0x10F5] = { dimensions = 2, layered = true },
  [0x10F6] = { dimensions = 1, buffer = true },
}
local ADDRESS_MODES = {
  [0x1130] = "none",
  [0x1131] = "clamp_to_edge",
  [0x1132] = "clamp",
  [0x1133] = "repeat",
  [0x1134] = "mirrored_repeat",
}
local FILTERS = { [0x1140] = "nearest", [0x1141] = "linear" }

---A file of the capture, and the region that it holds.
---@class hmem.RegionFile
---@field region integer
---@field moment "before"|"after"
---@field path string inside the capture
---@field scalar string
---@field shape integer[]
---@field type string of its array

---@class hmem.Describing
---@field kernel hmem.Kernel
---@field program hmem.Program
---@field device hmem.Device
---@field parameters hmem.Parameter[]
---@field snapshot table
---@field folder string the kernel's, inside the capture
---@field arrays table[]
---@field files hmem.RegionFile[]
---@field names table<integer, string> the array that each argument is
---@field taken table<string, boolean>
local Describing = {}
Describing.__index = Describing

---A name for an array and its files. SPIR-V may have no names, or odd ones.
---@param place integer
---@param suffix? string
---@return string
function Describing:new_name(place, suffix)
  local own = (self.parameters[place].name or ""):match "^[%a_][%w_]*$"
  local name = (own or ("argument" .. place)):sub(1, 64) .. (suffix or "")
  while self.taken[name:lower()] do
    name = name .. "_"
  end
  self.taken[name:lower()] = true
  return name
end

---The type in which a region is compared: that of its parameters if they agree, or else bytes.
---@param region table
---@param users integer[]
---@return table fields of the array
---@return string scalar of its files
---@return integer[] shape of its files
function Describing:array_layout(region, users)
  local element = self.kernel:type(users[1])
  for _, place in ipairs(users) do
    local other = self.kernel:type(place)
    local agrees = element
      and other
      and (other.scalar or other.name) == (element.scalar or element.name)
      and region.bytes % other.size == 0
      and self.snapshot.arguments[place].offset % other.size == 0
    element = agrees and element or nil
  end
  if element and element.scalar then
    local count = region.bytes // self.program:type(element.scalar).size
    local lanes = count // (region.bytes // element.size)
    -- A vector of three has a fourth lane of padding, which must not be compared.
    return { type = element.lanes == 3 and not users[2] and element.name or element.scalar },
      element.scalar,
      lanes > 1 and { count // lanes, lanes } or { count }
  end
  local is_named = element
    and element.fields
    and pcall(self.program.type, self.program, element.name)
  return { type = element and is_named and element.name or "uchar" }, "uchar", { region.bytes }
end

---@param region table
---@return table fields of the image
---@return string scalar of its files
---@return integer[] shape of its files
local function image_layout(region)
  local kind = IMAGE_TYPES[region.image_type]
    or errors.unsupported "it takes a pipe, or an image of an unknown type"
  local shape = {}
  for d = kind.dimensions, 1, -1 do
    shape[#shape + 1] = region.pixels[d]
  end
  local order, channel, pixel = images.describe_format(region.order, region.channel)
  if not pixel.scalar then
    errors.unsupported "it takes an image of three separate channels"
  end
  local image = { order = order, channel = channel, layered = kind.layered, buffer = kind.buffer }
  local file_shape = { table.unpack(shape) }
  file_shape[#shape + 1] = pixel.lanes > 1 and pixel.lanes or nil
  return { image = image, type = pixel.name, shape = shape }, pixel.scalar, file_shape
end

---Declares a region, and a view for each argument that is only a part of it.
---@param index integer
---@param suspect_all boolean the launch changed nothing, so any writable array may be an output
---@return table fields
function Describing:add_region(index, suspect_all)
  local region, users, whole, writable = self.snapshot.regions[index], {}, nil, false
  for place, argument in ipairs(self.snapshot.arguments) do
    if argument.region == index then
      users[#users + 1], writable = place, writable or not self.parameters[place].const
      whole = whole or argument.bytes == region.bytes and place
    end
  end
  local name = whole and self:new_name(whole) or self:new_name(users[1], "_whole")
  local fields, scalar, shape
  if region.image_type then
    fields, scalar, shape = image_layout(region)
  else
    fields, scalar, shape = self:array_layout(region, users)
  end
  local function add_file(moment, ending)
    local path = ("%s/%s%s"):format(self.folder, name, ending)
    table.insert(self.files, {
      region = index,
      moment = moment,
      path = path,
      scalar = scalar,
      shape = shape,
      type = fields.type,
    })
    return path
  end
  fields.file = add_file("before", ".npy")
  local is_output = suspect_all or self.parameters[users[1]].access == "write_only"
  fields.expect = region.changed == 1 and add_file("after", ".after.npy")
    or writable and is_output and fields.file
    or nil
  table.insert(self.arrays, { [name] = fields })
  for _, place in ipairs(users) do
    local argument = self.snapshot.arguments[place]
    self.names[place] = argument.bytes == region.bytes and name or self:new_name(place)
    if self.names[place] ~= name then
      local view = { view = name, offset = argument.offset, bytes = argument.bytes }
      table.insert(self.arrays, { [self.names[place]] = view })
    end
  end
  return fields
end

---A NaN has a sign and a payload, which a script cannot spell.
---@param value any
---@return boolean
local function holds_nan(value)
  for _, part in pairs(type(value) == "table" and value or {}) do
    if holds_nan(part) then
      return true
    end
  end
  return value ~= value
end

---A number, a list or a struct's fields where they give the same bytes back, or else the bytes.
---@param place integer
---@param hex string
---@return any
function Describing:value(place, hex)
  local bytes = hex:gsub("..", function(pair)
    return string.char(tonumber(pair, 16))
  end)
  local ok, value = pcall(function()
    local holder <close> = self.device:array(assert(self.kernel:type(place)), 1, "host")
    local read = holder:write(bytes):read()[1]
    holder:write(("\0"):rep(#bytes)):fill(read)
    return holder:tobytes() == bytes and not holds_nan(read) and read
  end)
  return ok and value or { raw_bytes = hex }
end

---@param place integer
---@param hex? string
---@return any
function Describing:argument(place, hex)
  local parameter, argument = self.parameters[place], self.snapshot.arguments[place]
  if self.names[place] then
    return self.names[place]
  elseif parameter.kind == "scratch" then
    return argument.bytes
  elseif argument.filter then
    return {
      filter = FILTERS[argument.filter],
      address = ADDRESS_MODES[argument.address],
      normalized = argument.normalized ~= 0,
    }
  elseif parameter.kind == "value" and hex then
    return self:value(place, hex)
  elseif parameter.kind == "array" and not (hex or ""):find "[^0]" then
    return false
  end
  return errors.unsupported(
    "its argument %s (%s) is an object that hmem does not record, such as a pipe, a queue or memory shared with OpenGL",
    parameter.name,
    parameter.type
  )
end

---@param sizes? integer[]
---@return integer|integer[]|nil
local function shortest(sizes)
  return sizes and (sizes[2] and sizes or sizes[1])
end

---@class hmem.DescribedLaunch
---@field arrays table[]
---@field memory? string the kind of the largest array; one of another kind names its own
---@field launch table
---@field files hmem.RegionFile[]

---Raises "unsupported" for a launch that a scenario cannot make.
---@param device hmem.Device
---@param program hmem.Program
---@param kernel hmem.Kernel
---@param snapshot table
---@param folder string
---@return hmem.DescribedLaunch
function launch_table.describe(device, program, kernel, snapshot, folder)
  local self = setmetatable({
    device = device,
    program = program,
    kernel = kernel,
    parameters = kernel:parameters(),
    snapshot = snapshot,
    folder = folder,
    arrays = {},
    files = {},
    names = {},
    taken = {},
  }, Describing)
  if #self.parameters ~= #snapshot.arguments then
    errors.unsupported(
      "built again, it takes %d arguments and not %d",
      #self.parameters,
      #snapshot.arguments
    )
  end
  local largest, changed = { bytes = 0, memory = "buffer" }, {}
  for i, region in ipairs(snapshot.regions) do
    largest, changed[i] =
      not region.image_type and region.bytes > largest.bytes and region or largest, region.changed
  end
  for index, region in ipairs(snapshot.regions) do
    local fields = self:add_region(index, not lists.find(changed, 1))
    fields.memory = not region.image_type and region.memory ~= largest.memory and region.memory
      or nil
  end
  local has_offset = snapshot.offset and math.max(table.unpack(snapshot.offset)) > 0
  local launch = {
    kernel = kernel.name,
    global = shortest(snapshot.global),
    group = shortest(snapshot.group),
    offset = has_offset and shortest(snapshot.offset) or nil,
    exact = true,
  }
  for place in ipairs(self.parameters) do
    launch[place] = self:argument(place, snapshot.arguments[place].raw_bytes)
  end
  return {
    arrays = self.arrays,
    memory = largest.memory ~= "buffer" and largest.memory or nil,
    launch = launch,
    files = self.files,
  }
end

return launch_table
