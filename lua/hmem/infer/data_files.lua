-- The files of --input and --expect. Each is loaded once, so that its faults show now.
local array_files = require "hmem.device.array_files"
local contents = require "hmem.launch.contents"
local errors = require "hmem.base.errors"
local flags = require "hmem.infer.flags"
local lists = require "hmem.base.lists"
local npz = require "hmem.device.npz"
local text = require "hmem.base.text"

local data_files = {}

---@class hmem.DataFile
---@field path string
---@field count integer of the argument's elements
---@field shape integer[]
---@field max? number of its indices or offsets

---An archive that is given with no argument's name serves each parameter that has the name of one of
---its arrays, unless another flag does. A scalar among them is a --value.
---@param job hmem.NewJob
---@param option "input"|"expect"
---@param program hmem.Program
---@param kernels string[]
function data_files.share_out_archive(job, option, program, kernels)
  local settings, archive = job[option], job[option][""]
  if npz.split(archive) ~= archive then
    errors.input("--%s takes ARG=FILE, or an .npz file, not '%s'", option, archive)
  end
  local members, is_used = npz.members(archive), false
  for _, kernel in ipairs(kernels) do
    for _, parameter in ipairs(program:kernel(kernel):parameters()) do
      local name, path = parameter.name, archive .. ":" .. parameter.name
      local is_open = members[name] and not (settings[name] or job.value[name] or job.range[name])
      if is_open and parameter.kind == "value" and option == "input" then
        local value <close> = program.device:load(path, "host")
        job.value[name] = text.join(lists.map(value:read(), text.exact_number))
      elseif
        is_open
        and parameter.kind ~= "value"
        and (option == "input" or not parameter.const)
      then
        settings[name] = path
      end
      is_used = is_used or members[name] ~= nil
    end
  end
  if not is_used then
    local names = text.printable(text.join(lists.sorted_keys(members)))
    errors.input("--%s: %s holds %s, and no argument has such a name", option, archive, names)
  end
  settings[""] = nil
end

---An image takes its size and its channels from a .npy file.
---@param argument hmem.Argument
---@param path string
---@param option string
---@param program hmem.Program
---@return integer[] shape
local function fit_image(argument, path, option, program)
  local guessed, shape, lanes = argument.array.shape, {}, 1
  if not array_files.is_raw(path) then
    shape = array_files.inspect(path).shape
  end
  if #shape > #guessed then
    lanes = table.remove(shape)
  end
  if #shape ~= #guessed or not lists.find({ 1, 2, 4 }, lanes) then
    local wanted = "a %d-D .npy file, with perhaps a last axis of 2 or 4 channels"
    errors.input("%s: the image %s takes " .. wanted, option, argument.name, #guessed)
  end
  if math.type(guessed[1]) and not argument.shape_given then -- the number of layers
    guessed[1] = shape[1]
  end
  argument.element = program:type((argument.element.scalar .. lanes):gsub("1$", ""))
  return shape
end

---@param argument hmem.Argument
---@param path string
---@param option string
---@param program hmem.Program
---@return hmem.DataFile
local function read_file(argument, path, option, program)
  local archive, member = npz.split(path)
  if not argument.array then
    errors.input("%s: %s is no array; a number takes --value", option, argument.name)
  elseif not (archive or path:lower():match "%.npy$" or array_files.is_raw(path)) then
    errors.input("%s: %s must be .npy or .npz, or bare bytes in a .bin or .raw file", option, path)
  elseif archive and not member and npz.members(archive)[argument.name] then
    path = archive .. ":" .. argument.name
  end
  local file = { path = path }
  if argument.kind == "image" and not (array_files.is_raw(path) and argument.shape_given) then
    file.shape = fit_image(argument, path, option, program)
  end
  local element = argument.element --[[@as hmem.Type?]]
  if argument.untyped then
    element = nil -- it takes the file's
  end
  local ok, loaded = errors.try(contents.load, program.device, path, element)
  if not ok then
    errors.input("%s: %s", option, loaded.cause)
  end
  local array <close> = loaded
  if #array == 0 then
    errors.input("%s: %s is empty", option, path)
  elseif argument.role == "indices" or argument.role == "offsets" then
    file.max = array:summary().max
  end
  argument.element, file.count, file.shape = array.element, #array, file.shape or array.shape
  return file
end

---@param draft hmem.NewDraft
---@param program hmem.Program
function data_files.read(draft, program)
  flags.each_named(draft, draft.job.input, function(argument, path)
    if argument.given then
      errors.input("%s cannot take both --input and %s", argument.name, argument.given)
    end
    argument.input = read_file(argument, path, "--input", program)
  end)
  flags.each_named(draft, draft.job.expect, function(argument, path)
    local file, input = read_file(argument, path, "--expect", program), argument.input
    if input and input.count ~= file.count then
      errors.input("%s and %s are for one array, but differ in length", input.path, file.path)
    elseif argument.writable then
      argument.expect = file
    end
  end)
end

---Refuses an --expect that no kernel writes.
---@param drafts hmem.NewDraft[]
---@param job hmem.NewJob
function data_files.check_expected(drafts, job)
  for name, path in pairs(job.expect) do
    local is_written = false
    for _, draft in ipairs(drafts) do
      flags.each_named(draft, { [name] = path }, function(argument)
        is_written = is_written or argument.writable == true
      end)
    end
    if not is_written then
      errors.input("--expect: %s is const, so no kernel writes it", name)
    end
  end
end

return data_files
