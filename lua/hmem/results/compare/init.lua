-- hmem.compare: did a change make anything slower? See docs/compare.md.
local errors = require "hmem.base.errors"
local judge = require "hmem.results.compare.judge"
local result_files = require "hmem.results.files"
local validate = require "hmem.base.validate"

local DEFAULT_THRESHOLD = 0.05
local OPTIONS =
  { threshold = "number|string|nil", subset = "boolean|nil", any_device = "boolean|nil" }

---@class hmem.CompareOptions
---@field threshold? number|string the slowdown that is a regression, such as "5%" or 0.05
---@field subset? boolean an old row may be missing
---@field any_device? boolean the two sides' devices may differ

---@param threshold number|string
---@return number fraction
local function fraction_of(threshold)
  if type(threshold) == "number" and threshold >= 0 and threshold < 1 then
    return threshold
  end
  local digits, sign = tostring(threshold):match "^%s*([%d.]+)%s*(%%?)%s*$"
  local percent = tonumber(digits or "")
  if not percent then
    errors.input("--threshold takes a percentage such as 5%%, not '%s'", threshold)
  elseif sign == "" and percent > 0 and percent < 1 then
    errors.input("--threshold %s is ambiguous: write %g%% or %s%%", digits, 100 * percent, digits)
  end
  return percent / 100
end

---@param before hmem.ResultSource
---@param after hmem.ResultSource
---@param options? hmem.CompareOptions
---@return hmem.Judgement
return function(before, after, options)
  options = options or {}
  validate.fields(options, OPTIONS, "hmem.compare")
  local rules = {
    threshold = fraction_of(options.threshold or DEFAULT_THRESHOLD),
    subset = options.subset,
    any_device = options.any_device,
  }
  return judge(result_files.documents(before), result_files.documents(after), rules)
end
