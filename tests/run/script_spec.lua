-- One loader: what a script sees and finds, however it was started.
local hmem = require "hmem"
local paths = require "hmem.base.paths"
local support = require "tests.support"

local function scenario_text(body)
  return ([[
    return require("hmem").scenario { name = "mine", run = function(case)
      %s
      case:measure { launch = function() end, verify = function() return true end }
    end }]]):format(body)
end

local function folder(name, contents)
  local directory = support.directory() .. "/" .. name
  require("hmem.base.files").make_directories(directory)
  for path, content in pairs(contents) do
    require("hmem.base.files").make_directories(paths.directory(directory .. "/" .. path))
    support.write(directory .. "/" .. path, content)
  end
  return directory
end

local function figures(script)
  return support.quick_run(script).benchmarks[1].figures
end

describe("a script", function()
  local script = scenario_text [[
    case:record("word", require "helper")
    case:record("script", arg[0])]]

  for _, name in ipairs { "plain", "what? this; that" } do
    it(("in a folder named '%s' has its modules and `arg`"):format(name), function()
      local path = folder(name, {
        ["mine.lua"] = script,
        ["helper.lua"] = "\u{feff}return 'found'\r\n",
      }) .. "/mine.lua"
      local expected = { word = "found", script = path }
      assert.same(expected, figures(path))
      assert.same(expected, support.results(path, "--samples", 1).results.benchmarks[1].figures)
    end)
  end

  it("leaves `arg` and the loaded modules as they were, even when it fails", function()
    local before = arg
    local directory = folder("a", {
      ["mine.lua"] = script,
      ["fails.lua"] = "require 'helper'; error 'stop'",
      ["helper.lua"] = "return 'first'",
    })
    figures(directory .. "/mine.lua")
    assert.is_false(pcall(hmem.run, directory .. "/fails.lua"))
    assert.equal(before, arg)
    assert.is_nil(package.loaded.helper)
  end)

  it("keeps its modules apart from those of the script that runs it", function()
    local inner = folder("inner", { ["mine.lua"] = script, ["helper.lua"] = "return 'inner'" })
    local outer = folder("outer", {
      ["helper.lua"] = "return 'outer'",
      ["main.lua"] = [[
        local first = require "helper"
        local row = require("hmem").run(..., { samples = 1 }).benchmarks[1]
        io.write(first, " ", row.figures.word, " ", (require "helper"))]],
    })
    local run = support.hmem(outer .. "/main.lua", "--", inner .. "/mine.lua")
    assert.equal("outer inner outer", run.stdout, run.stderr)
  end)

  it("runs a copy of a bundled kernel beside it, with or without the family's folder", function()
    for _, place in ipairs { "saxpy.cl", "examples/saxpy.cl" } do
      local directory = folder("copy", {
        ["mine.lua"] = scenario_text [[
          case:record("kernel", case.device:program({ file = "saxpy.cl" }):kernels()[1])]],
        [place] = "kernel void edited(global int *x) { x[0] = 1; }",
      })
      assert.same({ kernel = "edited" }, figures(directory .. "/mine.lua"))
    end
  end)

  it("finds its kernel from a helper in another folder", function()
    local directory = folder("split", {
      ["mine.lua"] = [[return require("hmem").scenario { name = "mine", run = require "lib.run" }]],
      ["lib/run.lua"] = [[return function(case)
        case:record("kernel", case.device:program({ file = "own.cl" }):kernels()[1])
        case:measure { launch = function() end }
      end]],
      ["own.cl"] = "kernel void edited(global int *x) { x[0] = 1; }",
    })
    assert.same({ kernel = "edited" }, figures(directory .. "/mine.lua"))
  end)

  it("cannot replace the runner's kernels", function()
    local directory = folder("shadow", {
      ["mine.lua"] = scenario_text "",
      ["runner/probes.cl"] = "not OpenCL C",
    })
    local run = support.results(directory .. "/mine.lua", "--samples", 1, "--cold")
    assert.equal(0, run.status, run.stderr)
  end)
end)
