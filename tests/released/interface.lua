-- Programs that follow the latest release's manual, on today's build. .ci/checks/released runs this.
local dkjson = require "dkjson"
local pages = require "tests.support.pages"
local paths = require "hmem.base.paths"
local quote = require("hmem.base.text").shell_quote
local releases = require "tests.released.support"
local support = require "tests.support"

local released, succeeded, assert_keeps = releases.latest, releases.succeeded, releases.assert_keeps
local old_hmem = releases.hmem(released)

local SMALL = {
  bandwidth = "size=16384 traffic=65536",
  coalescing = "n=8192 variant=2,soa,aos",
  constant = "n=256 reads=divergent",
  end_to_end = "n=1000 touched=0.1 launches=2",
  gemm_sweep = "n=32 memory=buffer,svm",
  histogram = "n=3001 memory=buffer input=skewed",
  images = "n=64",
  latency = "size=1024,4096 loads=33",
  launch_overhead = "arguments=1",
  local_memory = "n=32768 experiment=reduce",
  million_steps = "grid=8 steps=20",
  peaks = "",
  pipeline = "n=1000 rounds=2",
  pointers = "n=100 walks=10",
  registers = "n=8 experiment=values variant=32",
  saxpy = "n=100",
  transfers = "bytes=1024",
  triad = "n=1003",
  work_groups = "n=16 group=auto,4x4",
}

describe("a copy of the released scenario", function()
  for _, path in ipairs(paths.glob(released, "scenarios/*.lua")) do
    local name = paths.base(path):sub(1, -5)
    it(name .. " gives verified rows", function()
      local directory = support.directory()
      succeeded(old_hmem("new", "--from", name, "-o", directory))
      local words = { ("%s/%s.lua"):format(directory, name), "--samples", 2 }
      for axis in SMALL[name]:gmatch "%S+" do
        table.move({ "-a", axis }, 1, 2, #words + 1, words)
      end
      local rows = succeeded(support.results(table.unpack(words))).results.benchmarks
      assert.is_table(rows[1])
      for _, row in ipairs(rows) do
        assert.is_true(row.verified, row.name)
      end
    end)
  end
end)

describe("the released interface", function()
  it("builds and runs the embedding example, with the released header", function()
    local program = support.directory() .. "/embed"
    local command = "cd %s/examples && cc -I../src embed.c %s $(pkg-config --cflags --libs lua5.4)"
      .. " -lOpenCL -lm -o %s && %s"
    local library = quote(paths.directory(support.executable) .. "/libhmem.a")
    local run =
      support.shell(command:format(quote(released), library, quote(program), quote(program)))
    assert.matches("GB/s", succeeded(run).stdout)
  end)

  it("keeps every command and option", function()
    local function options(run)
      local words = {}
      for word in succeeded(run).stdout:gmatch "%s(%-%-?%a[%w-]*)" do
        words[word] = true
      end
      return words
    end
    assert_keeps(options(old_hmem "--help"), options(support.hmem "--help"))
    for command in ("list devices doctor advise new capture apply compare report tune"):gmatch "%S+" do
      assert_keeps(options(old_hmem(command, "--help")), options(support.hmem(command, "--help")))
    end
  end)

  it("keeps every function, method and field of a device", function()
    local script = support.file(
      "names.lua",
      [[
      local hmem = require "hmem"
      local owners = { hmem = hmem, units = hmem.units, facts = hmem.devices()[1],
        gemm = require "hmem.gemm", findings = require "hmem.findings" }
      for class in ("array device event image kernel program queue view"):gmatch "%S+" do
        owners[class] = require("hmem.core").methods[class]
      end
      local names = {}
      for owner, fields in pairs(owners) do
        for name in pairs(fields) do names[owner .. "." .. name] = true end
      end
      print(require("dkjson").encode(names))]]
    )
    local old, new = succeeded(old_hmem(script)), succeeded(support.hmem(script))
    assert_keeps(dkjson.decode(old.stdout), dkjson.decode(new.stdout))
  end)
end)

describe("the released tutorial", function()
  it("can be followed", function()
    local directory = support.directory()
    for _, block in ipairs(pages.blocks(released .. "/docs/tutorial.md")) do
      if block.file then
        support.write(directory .. "/" .. block.file, block.text)
      elseif block.language == "sh" then
        -- Whether two real runs agree is the machine's affair, so the gate may go either way.
        local commands = block.text:gsub("hmem compare [^\n]*", "%0 || [ $? = 1 ]")
        succeeded(pages.shell(directory, "set -e\n" .. commands))
      end
    end
  end)
end)
