-- The files that each release stored, on today's build. .ci/checks/released runs this.
local captures = require "tests.capture.support"
local dkjson = require "dkjson"
local pages = require "tests.support.pages"
local paths = require "hmem.base.paths"
local releases = require "tests.released.support"
local result_files = require "hmem.results.files"
local support = require "tests.support"

local succeeded, assert_keeps = releases.succeeded, releases.assert_keeps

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

local function describe_files(released)
  local old_hmem = releases.hmem(released)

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
    assert.same(stored, result_files.read(old))
    assert_keeps(fields_of(stored, "", {}), fields_of(decoded(new), "", {}))
    succeeded(support.hmem("report", old, new, "--md", "-"))
    assert.matches("triad", succeeded(support.hmem("compare", old, old)).stdout)

    -- A copy of the scenario stays the same code, so its stored rows are kept.
    local directory = support.directory()
    local script =
      support.write(directory .. "/saxpy.lua", support.read(released .. "/scenarios/saxpy.lua"))
    local arguments =
      { script, "-q", "-an=100", "--samples=2", "--json", directory .. "/rows.json" }
    succeeded(old_hmem(table.unpack(arguments)))
    local rows = decoded(directory .. "/rows.json").benchmarks
    succeeded(support.hmem("--resume", table.unpack(arguments)))
    assert.same(rows, decoded(directory .. "/rows.json").benchmarks)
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
end

for _, released in ipairs(releases.all) do
  describe(("what %s stored"):format(paths.base(released)), function()
    describe_files(released)
  end)
end

describe("a capture of the latest release", function()
  local app, capture = releases.latest .. "/build/tests/capture_app", nil
  lazy_setup(function()
    local directory = support.directory() .. "/capture"
    capture =
      succeeded(releases.hmem(releases.latest)("capture", "-o", directory, "--", app, "basic"))
    capture.directory, capture.profile = directory, decoded(directory .. "/profile.json")
  end)

  it("replays each kernel", function()
    assert.is_table(capture.profile.kernels[2])
    for _, kernel in ipairs(capture.profile.kernels) do
      captures.assert_replays(capture, kernel.name)
    end
  end)

  it("has no field that today's captures lack", function()
    local directory = support.directory() .. "/capture"
    succeeded(support.hmem("capture", "-o", directory, "--", app, "basic"))
    assert_keeps(capture.profile, decoded(directory .. "/profile.json"))
  end)

  it("applies an edit", function()
    local directory = captures.copy(capture)
    support.write(
      directory .. "/scale.cl",
      support.read(directory .. "/scale.cl") .. "\nconstant int edited = 1;\n"
    )
    succeeded(support.hmem("apply", directory, "--", app, "basic"))
    local run = succeeded(support.hmem("apply", directory, "--", app, "basic"))
    assert.equal(capture.stdout, run.stdout)
    assert.matches("replaced [1-9]%d* launch", run.stderr)
  end)
end)
