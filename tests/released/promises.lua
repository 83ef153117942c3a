-- The released interface and formats, on today's build. .ci/checks/released runs this, with the
-- release's tree, built, in $RELEASED.
local dkjson = require "dkjson"
local pages = require "tests.support.pages"
local paths = require "hmem.base.paths"
local quote = require("hmem.base.text").shell_quote
local results = require "hmem.results"
local support = require "tests.support"

local released = assert(os.getenv "RELEASED", "run .ci/checks/released")

local function old_hmem(...)
  local arguments = support.command(...):sub(#quote(support.executable) + 1)
  local command = "env -u LUA_PATH_5_4 -u LUA_CPATH_5_4 " .. quote(released .. "/build/hmem")
  return support.shell(command .. arguments)
end

local function succeeded(run)
  assert.equal(0, run.status, run.stdout .. run.stderr)
  return run
end

local function decoded(path)
  return assert(dkjson.decode(support.read(path)))
end

---Every place in a JSON value, with its type, such as ".context.seed number".
local function fields_of(value, place, found)
  found[place .. " " .. type(value)] = true
  for key, item in pairs(type(value) == "table" and value or {}) do
    fields_of(item, place .. (math.type(key) and "[]" or "." .. key), found)
  end
  return found
end

local function assert_keeps(old, new)
  for name in pairs(old) do
    assert.is_truthy(new[name], name .. " has gone")
  end
end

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
      local words = { support.file(name .. ".lua", support.read(path)), "--samples", 2 }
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
    for command in ("list devices doctor advise new compare report tune"):gmatch "%S+" do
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

describe("what the release stored", function()
  local function triad(run, file, ...)
    return succeeded(
      run("triad", "-q", "-an=4096", "-amemory=buffer,svm", "--samples=6", "--json", file, ...)
    )
  end

  it("opens whole as a result file, whose fields today's files have too", function()
    local old, new = support.directory() .. "/old.json", support.directory() .. "/new.json"
    triad(old_hmem, old)
    triad(support.hmem, new)
    local stored = decoded(old)
    assert.same(stored, results.read(old))
    assert_keeps(fields_of(stored, "", {}), fields_of(decoded(new), "", {}))
    succeeded(support.hmem("report", old, new, "--md", "-"))
    assert.matches("triad", succeeded(support.hmem("compare", old, old)).stdout)

    assert.matches("do not say which code", triad(support.hmem, old, "--resume").stderr)
    assert.same(stored.benchmarks, decoded(old).benchmarks)
  end)

  it("resumes from the journal of a killed run", function()
    local script = support.file(
      "killed.lua",
      [[
      return require("hmem").scenario { name = "killed", axes = { { n = { 1, 2 } } },
        run = function(case, p)
          case:record("by", arg[1])
          if p.n == 2 and arg[1] == "old" then
            while os.execute(("! grep -qs killed/n:1 '%s.json.journal'"):format(arg[0])) do end
            os.execute("kill -KILL " .. io.open("/proc/self/stat"):read("a"):match "%) . (%d+)")
            while true do end
          end
          case:measure { launch = os.time }
        end }]]
    )
    local file = script .. ".json"
    assert.equal(137, old_hmem(script, "--samples", 2, "--json", file, "--", "old").status)
    succeeded(support.hmem(script, "--samples", 2, "--json", file, "--resume", "--", "new"))
    local rows = decoded(file).benchmarks
    assert.same({ "old", "new" }, { rows[1].figures.by, rows[2].figures.by })
  end)

  it("gives a run its winner from a tuning file", function()
    local script
    for _, block in ipairs(pages.blocks(released .. "/docs/tuning.md")) do
      script = script or block.language == "lua" and support.file("twice.lua", block.text)
    end
    local file = script .. ".tuning"
    succeeded(old_hmem("tune", script, "-a", "n=4096", "--tuning", file))
    local run = support.results(script, "-a", "n=4096", "--tuning", file, "--samples", 2)
    local row = succeeded(run).results.benchmarks[1]
    assert.same({ true, decoded(file).winners[1].values }, { row.tuned, row.tuning })
  end)
end)
