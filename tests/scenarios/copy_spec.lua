-- hmem new --from. .ci/checks/copies tries every bundled scenario.
local paths = require "hmem.base.paths"
local support = require "tests.support"

local function copy(name, directory)
  return support.hmem("new", "--from", name, "-o", directory)
end

local function listing(directory)
  local found = {}
  for _, pattern in ipairs { "*.*", "*/*" } do
    for _, path in ipairs(paths.glob(directory, pattern)) do
      found[#found + 1] = path:sub(#directory + 2)
    end
  end
  table.sort(found)
  return found
end

describe("a copy of a bundled scenario", function()
  local function run_triad(script)
    local axes = { "-a", "n=100", "-a", "kernel=scalar", "-a", "memory=buffer" }
    return support.results(script, "--samples", 1, table.unpack(axes))
  end

  it("runs its own kernel, and leaves the bundled one alone", function()
    local directory = support.directory() .. "/new/folder"
    assert.equal(0, copy("Triad", directory .. "/").status)
    assert.same({ "triad.cl", "triad.lua" }, listing(directory))
    assert.is_true(run_triad(directory .. "/triad.lua").results.benchmarks[1].verified)
    local kernel = directory .. "/triad.cl"
    support.write(kernel, (support.read(kernel):gsub("b%[i%] %+ scale", "b[i] - scale")))
    assert.matches("wrong result", run_triad(directory .. "/triad.lua").results.failed[1].reason)
    assert.is_true(run_triad("triad").results.benchmarks[1].verified)
  end)

  it("has its helpers, their kernels and the headers of both, and uses them", function()
    local directory = support.directory()
    assert.equal(0, copy("images", directory).status)
    assert.same(
      { "images.cl", "images.lua", "lib/references.lua", "references.cl", "spaces.h" },
      listing(directory)
    )
    support.write(directory .. "/lib/references.lua", "error 'the copied helper'")
    assert.matches("the copied helper", support.hmem(directory .. "/images.lua").stderr)
  end)

  it("shares a folder with another, but overwrites nothing and then writes nothing", function()
    local directory = support.directory()
    assert.same({ 0, 0 }, { copy("images", directory).status, copy("constant", directory).status })
    local before = listing(directory)
    support.write(directory .. "/spaces.h", "edited")
    for name, obstacle in pairs { images = "images.lua exists", latency = "spaces.h exists" } do
      local run = copy(name, directory)
      assert.equal(2, run.status)
      assert.matches(obstacle, run.stderr, 1, true)
    end
    assert.same(before, listing(directory))
    assert.equal("edited", support.read(directory .. "/spaces.h"))
  end)

  it("is refused for a mistyped name, or a place that is no folder", function()
    for cause, run in pairs {
      ["did you mean triad?"] = copy("traid", support.directory()),
      ["is not a directory"] = copy("triad", support.file("taken", "")),
      ["names the folder"] = copy("triad", "-"),
    } do
      assert.equal(2, run.status)
      assert.matches(cause, run.stderr, 1, true)
    end
  end)
end)
