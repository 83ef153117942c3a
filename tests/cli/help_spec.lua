local commands = require "hmem.cli.commands"
local core = require "hmem.core"
local pages = require "tests.support.pages"
local paths = require "hmem.base.paths"
local quote = require("hmem.base.text").shell_quote
local support = require "tests.support"

describe("the man page", function()
  it("has every command, option and scenario", function()
    local page = support.read("docs/hmem.1"):gsub("\\%-", "-"):gsub("\\f%u", "")
    local words = require("hmem.run.script").bundled()
    for i = 0, #commands.NAMES do
      words[#words + 1] = commands.NAMES[i]
      for _, option in ipairs(commands.parser(commands.NAMES[i])._options) do
        table.move(option._aliases, 1, #option._aliases, #words + 1, words)
      end
    end
    for _, word in ipairs(words) do
      assert.is_truthy(page:find("%f[%w-]" .. word:gsub("%-", "%%-") .. "%f[^%w-]"), word)
    end
  end)
end)

describe("the manual", function()
  it("links only to pages and headings that exist", function()
    for _, page in ipairs(pages.list()) do
      for path, anchor in support.read(page):gmatch "%]%(([%w./_-]*)#?([%w_-]*)%)" do
        local target = path == "" and page or paths.join(paths.directory(page), path)
        local found = anchor == "" and core.file_kind(target)
        for heading in (support.read(target) or ""):gmatch "\n#+ ([^\n]+)" do
          found = found or heading:lower():gsub("[^%w _-]", ""):gsub(" ", "-") == anchor
        end
        assert.is_truthy(found, ("%s: %s#%s"):format(page, path, anchor))
      end
    end
  end)
end)

describe("completion in bash", function()
  ---`word` is what bash takes for the one under the cursor.
  local function complete(line, word)
    local script = [[. completions/hmem.bash; COMP_LINE=$1 COMP_POINT=${#1}
      _hmem "$3" "$2"; echo "${COMPREPLY[*]}"]]
    local words = { quote(script), "bash", quote(line), quote(word), quote(support.executable) }
    return support.shell("bash -c " .. table.concat(words, " ")).stdout:match "[^\n]*"
  end

  it("offers commands, scenarios and a command's own options", function()
    assert.equal("constant compare", complete("hmem -q co", "co"):gsub("coalescing ", "") .. "")
    assert.equal("triad", complete("hmem tune tri", "tri"))
    assert.equal("--threshold", complete("hmem compare --t", "--t"))
    assert.equal("gpu", complete("hmem -d g", "g"))
  end)

  it("offers a scenario's axes, values and options", function()
    assert.equal("n= type= kernel= memory=", complete("hmem triad -a ", ""))
    assert.equal("scalar,tuned", complete("hmem triad -a kernel=scalar,t", "scalar,t"))
    assert.equal("data=", complete("hmem histogram --set d", "d"))
  end)

  it("leaves file names to the shell, and runs no script of the user's", function()
    local script = support.file("mine.lua", "print 'n='")
    assert.equal("", complete("hmem triad --json ", ""))
    assert.equal("", support.hmem("--complete", script, "-a", "").stdout)
  end)
end)
