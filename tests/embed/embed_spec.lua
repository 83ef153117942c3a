local support = require "tests.support"
local text = require "hmem.base.text"

local function passes_silently(command)
  assert.same({ status = 0, stdout = "", stderr = "" }, support.shell(command))
end

local function api(test)
  return text.shell_quote(support.built "api") .. " " .. test
end

describe("libhmem", function()
  for test, behaviour in pairs {
    results = "runs scenarios and scripts, and gives their results",
    errors = "returns every error, and never exits",
    own_state = "works in the application's Lua state, and can be cancelled",
    own_memory = "works on the application's queue, buffer and SVM with no copy",
    signals = "leaves signals alone",
  } do
    it(behaviour, function()
      passes_silently(api(test))
    end)
  end

  it("writes decimal points under a locale with a comma, and leaves that locale alone", function()
    local directory = text.shell_quote(support.directory())
    if support.shell(("localedef -i de_DE -f ISO-8859-1 %s/de"):format(directory)).status ~= 0 then
      return pending "the package `locales` is not installed"
    end
    passes_silently(("LOCPATH=%s LC_ALL=de %s"):format(directory, api "decimal_comma"))
  end)

  it("keeps two hosts in two threads independent", function()
    passes_silently(text.shell_quote(support.built "threads"))
  end)

  it("exports only hmem_* and luaopen_hmem*", function()
    for file, flag in pairs { ["libhmem.so"] = "-D", ["libhmem.a"] = "-g" } do
      local path = text.shell_quote(support.built("../" .. file))
      local names = support.shell(("nm %s --defined-only -j %s"):format(flag, path)).stdout
      assert.matches("hmem_open", names)
      for name in names:gmatch "([%w_.]+)\n" do
        assert(name:match "^hmem_" or name:match "^luaopen_hmem" or name:match "asan", name)
      end
    end
  end)
end)
