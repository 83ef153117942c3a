-- dev:image: from a script's words to OpenCL's type of image, channel order and channel type.
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local lists = require "hmem.base.lists"
local text = require "hmem.base.text"
local validate = require "hmem.base.validate"

local images = {}

---@class hmem.ImageOptions
---@field normalized? boolean kernels read 8- and 16-bit integers as reals
---@field layered? boolean the first axis counts the layers of an image array
---@field buffer? hmem.Array holds the pixels of an image1d_buffer_t
---@field order? string|integer a cl_channel_order, or its name such as "bgra"
---@field channel? string|integer a cl_channel_type, or its name such as "unorm_int8"

local ORDERS = {
  r = { code = 0x10B0, lanes = 1 },
  a = { code = 0x10B1, lanes = 1 },
  rg = { code = 0x10B2, lanes = 2 },
  ra = { code = 0x10B3, lanes = 2 },
  rgb = { code = 0x10B4, lanes = 3 },
  rgba = { code = 0x10B5, lanes = 4 },
  bgra = { code = 0x10B6, lanes = 4 },
  argb = { code = 0x10B7, lanes = 4 },
  intensity = { code = 0x10B8, lanes = 1 },
  luminance = { code = 0x10B9, lanes = 1 },
  rx = { code = 0x10BA, lanes = 2 },
  rgx = { code = 0x10BB, lanes = 3 },
  rgbx = { code = 0x10BC, lanes = 4 },
  depth = { code = 0x10BD, lanes = 1 },
  srgb = { code = 0x10BF, lanes = 3 },
  srgbx = { code = 0x10C0, lanes = 4 },
  srgba = { code = 0x10C1, lanes = 4 },
  sbgra = { code = 0x10C2, lanes = 4 },
  abgr = { code = 0x10C3, lanes = 4 },
}

---A packed channel type holds a whole pixel in one `scalar`.
local CHANNELS = {
  snorm_int8 = { code = 0x10D0, scalar = "char", normalized = true },
  snorm_int16 = { code = 0x10D1, scalar = "short", normalized = true },
  unorm_int8 = { code = 0x10D2, scalar = "uchar", normalized = true },
  unorm_int16 = { code = 0x10D3, scalar = "ushort", normalized = true },
  unorm_short_565 = { code = 0x10D4, scalar = "ushort", packed = true },
  unorm_short_555 = { code = 0x10D5, scalar = "ushort", packed = true },
  unorm_int_101010 = { code = 0x10D6, scalar = "uint", packed = true },
  signed_int8 = { code = 0x10D7, scalar = "char" },
  signed_int16 = { code = 0x10D8, scalar = "short" },
  signed_int32 = { code = 0x10D9, scalar = "int" },
  unsigned_int8 = { code = 0x10DA, scalar = "uchar" },
  unsigned_int16 = { code = 0x10DB, scalar = "ushort" },
  unsigned_int32 = { code = 0x10DC, scalar = "uint" },
  half_float = { code = 0x10DD, scalar = "half" },
  float = { code = 0x10DE, scalar = "float" },
  unorm_int_101010_2 = { code = 0x10E0, scalar = "uint", packed = true },
}

local OBJECT_TYPES = {
  image2d_t = 0x10F1,
  image3d_t = 0x10F2,
  image2d_array_t = 0x10F3,
  image1d_t = 0x10F4,
  image1d_array_t = 0x10F5,
  image1d_buffer_t = 0x10F6,
}

---@type table<hmem.Image, { type: string, order: integer, channel: integer }>
local recipes = setmetatable({}, { __mode = "k" })

---@param known table<string, { code: integer }>
---@param given string|integer a name in any letter case, with or without CL_, or a number
---@param what string
---@return string name
local function look_up(known, given, what)
  local wanted, found = tostring(given):lower():gsub("^cl_", ""), nil
  for name, entry in pairs(known) do
    found = (name == wanted or entry.code == given) and name or found
  end
  if not found then
    errors.misuse(
      "%s cannot be %s; choose from %s",
      what,
      given,
      text.join(lists.sorted_keys(known))
    )
  end
  return found
end

---The order and the channel type that go with an element type.
---@param pixel hmem.Type
---@param options hmem.ImageOptions
---@return string? order
---@return string? channel
local function usual_format(pixel, options)
  local order = ({ "r", "rg", nil, "rgba" })[pixel.lanes]
  for name, channel in pairs(CHANNELS) do
    local alike = (channel.normalized or false) == (options.normalized or false)
    if channel.scalar == pixel.scalar and alike and not channel.packed then
      return order, name
    end
  end
  if options.normalized and not options.channel then
    errors.misuse("only 8-bit and 16-bit integers can be normalized, not %s", pixel.name)
  end
  return order, nil
end

---The element type that goes with a format.
---@param order string
---@param channel string
---@return hmem.Type
local function usual_pixel(order, channel)
  local lanes = CHANNELS[channel].packed and 1 or ORDERS[order].lanes
  local scalar = core.builtin_type(CHANNELS[channel].scalar) --[[@as hmem.Type]]
  -- A vector of three takes the room of four, and a pixel does not.
  return lanes == 3 and core.list_type(scalar, 3)
    or core.builtin_type(scalar.name .. lanes)
    or scalar
end

---The names of a format that OpenCL gives as numbers, and the type of its pixels.
---@param order integer
---@param channel integer
---@return string order
---@return string channel
---@return hmem.Type pixel
function images.describe_format(order, channel)
  local order_name = look_up(ORDERS, order, "the channel order")
  local channel_name = look_up(CHANNELS, channel, "the channel type")
  return order_name, channel_name, usual_pixel(order_name, channel_name)
end

---OpenCL C's name for the type of image.
---@param shape hmem.Sizes
---@param options hmem.ImageOptions
---@param order string
---@return string
local function type_name(shape, options, order)
  local axes = (type(shape) == "table" and #shape or 1) - (options.layered and 1 or 0)
  if options.layered and (axes < 1 or axes > 2) then
    errors.misuse "a layered image has 2 or 3 dimensions, of which the first counts the layers"
  elseif axes < 1 or axes > 3 then
    errors.misuse "an image has 1 to 3 dimensions, and none is empty"
  elseif options.buffer and (axes > 1 or options.layered) then
    errors.misuse "an image over a buffer has one dimension"
  elseif order == "depth" and axes ~= 2 then
    errors.misuse "a depth image has two dimensions, besides its layers"
  end
  local form = options.buffer and "_buffer" or options.layered and "_array" or ""
  return ("image%dd%s%s_t"):format(axes, form, order == "depth" and "_depth" or "")
end

---dev:image(type, shape, options)
---@param device hmem.Device
---@param element? string|hmem.Type may be left out where `order` and `channel` are given
---@param shape hmem.Sizes
---@param options? hmem.ImageOptions
---@return hmem.Image
function images.new(device, element, shape, options)
  core.device_owned(device)
  options = options or {}
  validate.fields(options, {
    normalized = "boolean|nil",
    layered = "boolean|nil",
    buffer = "userdata|nil",
    order = "string|integer|nil",
    channel = "string|integer|nil",
  }, "image")
  local order = options.order and look_up(ORDERS, options.order, "the channel order")
  local channel = options.channel and look_up(CHANNELS, options.channel, "the channel type")
  local pixel = order and channel and element == nil and usual_pixel(order, channel)
    or core.element_type(device, element)
  local usual_order, usual_channel = usual_format(pixel, options)
  order, channel = order or usual_order, channel or usual_channel
  if not order or not channel then
    errors.misuse(
      "a pixel is 1, 2 or 4 numbers of at most 32 bits, such as float4, not %s",
      pixel.name
    )
  end
  local recipe = {
    type = type_name(shape, options, order --[[@as string]]),
    order = ORDERS[order].code,
    channel = CHANNELS[channel].code,
    format = (options.order or options.channel) and order .. " " .. channel or pixel.name,
    buffer = options.buffer,
  }
  local image = core.create_image(device, pixel, shape, recipe)
  recipes[image] = { type = recipe.type, order = recipe.order, channel = recipe.channel }
  return image
end

---The numbers of an image's cl_image_format and cl_image_desc.
---@param image hmem.Image
---@return integer[] # its channel order and type, its own type, and its width, height, depth and layers
function images.description(image)
  local recipe, sides, layers = recipes[image], { table.unpack(image.shape) }, 1
  if recipe.type:find "_array" then
    layers = table.remove(sides, 1)
  end
  local numbers = { recipe.order, recipe.channel, OBJECT_TYPES[recipe.type:gsub("_depth", "")] }
  for _ = 1, 3 do
    table.insert(numbers, table.remove(sides) or 1)
  end
  return lists.append(numbers, { layers })
end

return images
