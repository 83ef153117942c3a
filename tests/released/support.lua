-- Earlier releases, built. .ci/checks/released puts each in a folder of $RELEASES, and names the
-- latest in $LATEST.
local assert = require "luassert"
local paths = require "hmem.base.paths"
local quote = require("hmem.base.text").shell_quote
local support = require "tests.support"

local releases = {}

releases.latest = assert(os.getenv "LATEST", "run .ci/checks/released")
releases.all = paths.glob(os.getenv "RELEASES", "*")

---Like support.hmem, for the command of the release in that folder.
function releases.hmem(folder)
  return function(...)
    local arguments = support.command(...):sub(#quote(support.executable) + 1)
    local command = "env -u LUA_PATH_5_4 -u LUA_CPATH_5_4 " .. quote(folder .. "/build/hmem")
    return support.shell(command .. arguments)
  end
end

function releases.succeeded(run)
  assert.equal(0, run.status, run.stdout .. run.stderr)
  return run
end

function releases.assert_keeps(old, new)
  for name in pairs(old) do
    assert.is_truthy(new[name], name .. " has gone")
  end
end

return releases
