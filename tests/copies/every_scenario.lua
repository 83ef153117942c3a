-- Every bundled scenario can be copied, and the copy is whole: it runs, it closes with an answer, and
-- it depends on each file that came with it. .ci/checks/copies runs this.
local paths = require "hmem.base.paths"
local quote = require("hmem.base.text").shell_quote
local scripts = require "hmem.run.script"
local support = require "tests.support"

-- Axes that keep a run small, and still reach every kernel file.
local SMALL = {
  bandwidth = "op=copy size=16384 traffic=65536 width=1 load=plain,restrict",
  coalescing = "n=8192 experiment=layout",
  constant = "n=256 reads=divergent space=constant,global",
  end_to_end = "n=1000 touched=0.1 launches=2",
  gemm_sweep = "n=32 kernel=naive,tiled memory=buffer",
  histogram = "n=3001 type=uint memory=buffer input=skewed",
  images = "n=16 task=rotate",
  latency = "size=1024,4096 loads=33",
  launch_overhead = "arguments=1 memory=buffer,pinned",
  local_memory = "n=32768 experiment=reduce,barrier variant=global,none",
  million_steps = "grid=8 steps=20 model=stencil strategy=in_order,finish_each",
  peaks = "limit=compute",
  pipeline = "n=1000 rounds=2 graph=chain memory=buffer",
  pointers = "n=100 walks=10 structure=list memory=buffer,accessor",
  registers = "n=8 experiment=values variant=2",
  saxpy = "n=100",
  transfers = "bytes=1024 touch=repeat",
  triad = "n=1003 memory=buffer",
  work_groups = "n=16 group=auto,4x4",
}

-- The tuned histogram has a kernel for each type of device.
local UNUSED = support.device().type == "cpu" and "gpu.cl" or "cpu.cl"

---Runs from inside the copy's folder, where a lookup that went by the working directory would show.
local function run(directory, script, name)
  local command = support.command(script, "--samples", 5, "--warmup", 0)
  for axis in assert(SMALL[name], "give the scenario some small axes"):gmatch "%S+" do
    command = command .. " -a " .. axis
  end
  return support.shell(("cd %s && %s"):format(quote(directory), command))
end

local function assert_answers(outcome)
  assert.equal(0, outcome.status, outcome.stdout .. outcome.stderr)
  local closing = assert(outcome.stdout:match "\n[1-9]%d* verified[^\n]*\n(.+)", outcome.stdout)
  assert.not_matches("too few samples", closing)
  assert.not_matches("unverified", outcome.stdout)
end

local function break_file(path)
  local fault = path:find "%.lua$" and "error 'broken on purpose'\n" or "#error broken on purpose\n"
  support.write(path, fault .. support.read(path))
end

describe("the copy of", function()
  for _, name in ipairs(scripts.bundled()) do
    it(name .. " runs, and breaking any of its files fails it alone", function()
      local directory, script = support.directory(), name .. ".lua"
      local copied = support.hmem("new", "--from", name, "-o", directory)
      assert.equal(0, copied.status, copied.stderr)
      assert_answers(run(directory, script, name))

      local files, kernels = {}, 0
      for path in copied.stdout:match("^(.-\n)\n"):gmatch "[^\n]+" do
        files[#files + 1] = paths.base(path) ~= UNUSED and path or nil
        kernels = kernels + (path:find "%.cl$" and 1 or 0)
      end
      assert.is_true(kernels > 0 or name == "gemm_sweep", "no kernel was copied")
      for _, path in ipairs(files) do
        local content = support.read(path)
        break_file(path)
        local outcome = run(directory, script, name)
        assert.equal(1, outcome.status, path)
        assert.matches("broken on purpose", outcome.stdout .. outcome.stderr)
        support.write(path, content)
      end

      for _, path in ipairs(files) do
        break_file(path)
      end
      assert_answers(run(directory, name, name))
    end)
  end
end)
