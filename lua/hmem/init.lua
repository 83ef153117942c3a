-- `require "hmem"`: the API of api.lua, and each command as a function from options to a document.
-- A command's folder loads on its first call, as most scripts need none.

---@class hmem
local hmem = require "hmem.api"

---@param options? hmem.AdviseOptions
---@return hmem.Results
function hmem.advise(options)
  return require "hmem.advise"(options)
end

---@param options? hmem.DoctorOptions
---@return hmem.DoctorReport
function hmem.doctor(options)
  return require "hmem.doctor"(options)
end

-- luaopen_hmem loads this file as "hmem.init", and both names must give one table.
package.loaded.hmem, package.loaded["hmem.init"] = hmem, hmem

return hmem
