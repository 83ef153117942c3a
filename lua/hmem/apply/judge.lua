-- Judges a launch on which a change's bits differ from the original's. The library has saved the
-- regions that differ, and they are compared by the rule of a replay.
local comparison = require "hmem.launch.comparison"
local hmem = require "hmem.api"
local images = require "hmem.device.images"
local json = require "hmem.base.json"
local npy = require "hmem.device.npy"
local paths = require "hmem.base.paths"
local types = require "hmem.program.types"

---@class hmem.Judgement
---@field verdict "right"|"wrong"|"varies"|"undecided"
---@field detail? string what is wrong
---@field difference number the largest, as the least tolerance that allows it

---@param change hmem.Change
---@param launch table
---@param index integer of a region
---@return hmem.ChangeParameter[] users
---@return hmem.Type element theirs if they agree on one that fits, and else bytes
local function region_type(change, launch, index)
  local region, users, maker = launch.regions[index], {}, types.maker {}
  local layouts, element, fits = {}, maker:make "uchar", true
  for place, argument in ipairs(launch.arguments) do
    if argument.region == index then
      local parameter = change.parameters[place]
      users[#users + 1] = parameter
      layouts[#users] = json.encode_sorted(parameter.layout or "uchar")
      element = maker:make(parameter.layout or "uchar")
      fits = fits and layouts[#users] == layouts[1] and argument.offset % element.size == 0
    end
  end
  if region.image_type then
    element = select(3, images.describe_format(region.order, region.channel))
  end
  if not fits or region.bytes % element.size ~= 0 then
    element = maker:make "uchar"
  end
  return users, element
end

---@param change hmem.Change
---@param parameter hmem.ChangeParameter
---@return hmem.Rule
local function rule_of(change, parameter)
  if change.exact then
    return { compare = "bits" }
  end
  local own = parameter.rule or {}
  return {
    compare = own.compare,
    integers = own.integers,
    tolerance = change.tolerance or own.tolerance,
  }
end

---@param path string a region's file, which starts with a gap for this header
---@param bytes integer
---@param element hmem.Type
---@return hmem.Array? # nil if there is no such file
local function load(path, bytes, element)
  if not paths.is_file(path) then
    return nil
  end
  do
    local file <close> = assert(io.open(path, "r+b"))
    assert(file:write(npy.format_header("uchar", { bytes })))
  end
  local raw <close> = hmem.device():load(path, "host")
  return raw:as(element)
end

---@param change hmem.Change
---@param launch table
---@param index integer
---@param stem string of the region's files
---@return hmem.Judgement
local function judge_region(change, launch, index, stem)
  local users, element = region_type(change, launch, index)
  if users[1].is_ignored and not users[2] then
    return { verdict = "right", difference = 0 }
  end
  local bytes, rule = launch.regions[index].bytes, rule_of(change, users[1])
  local before <close> = load(stem .. "before", bytes, element)
  local again <close> = load(stem .. "again", bytes, element)
  local original <close> = assert(load(stem .. "original", bytes, element))
  local changed <close> = assert(load(stem .. "changed", bytes, element))
  -- A replay is unverified if the launch shows nothing, for example if it changes no array. Here it
  -- is enough that the results agree.
  local expectation = comparison.expect(before, original, rule)
  if again then
    expectation:note_rerun(again)
  end
  local right, why = expectation:judge(changed)
  if right then
    local strictest = { compare = rule.compare, integers = rule.integers, tolerance = 0 }
    return { verdict = "right", difference = expectation:difference(changed, strictest).worst }
  elseif again and (right == nil or change.exact) then
    return { verdict = "varies", difference = 0 }
  elseif right == false then
    return { verdict = "wrong", detail = ("%s: %s"):format(users[1].name, why), difference = 0 }
  end
  return { verdict = "undecided", difference = 0 }
end

---@param change hmem.Change
---@param launch table as src/capture/launch.h describes it, with its `regions`
---@param folder string the process's, in the spool
---@return hmem.Judgement
return function(change, launch, folder)
  local whole = { verdict = "right", difference = 0 }
  for index in ipairs(launch.regions) do
    local stem = ("%s/check-%d."):format(folder, index)
    if paths.is_file(stem .. "changed") then
      local part = judge_region(change, launch, index, stem)
      if part.verdict == "wrong" then
        return part
      elseif part.verdict ~= "right" then
        whole.verdict = part.verdict
      end
      whole.difference = math.max(whole.difference, part.difference)
    end
  end
  return whole
end
