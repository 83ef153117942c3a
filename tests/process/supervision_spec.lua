-- What the command does when a kernel, a signal, the disk or a pipe cuts a run short.
local core = require "hmem.core"
local dkjson = require "dkjson"
local support = require "tests.support"
local text = require "hmem.base.text"

local quote = text.shell_quote

-- Case 3 meets the fate that $FATE names. Each case that is opened is logged once beside the script.
local SCRIPT = [[
local hmem = require "hmem"
local SOURCE = "kernel void spin(volatile global int *x) { while (*x) {} }"
  .. "kernel void stray(global int *x) { *(volatile global int *)(ulong)*x = 1; }"
local fate, logged = os.getenv "FATE", {}
return hmem.scenario { name = "s", axes = { { n = { 1, 2, 3, 4 } } }, run = function(case, p)
  local log <close> = io.open(arg[0] .. ".log", "a")
  logged[p.n] = logged[p.n] or log:write(p.n):flush()
  local x, launch = case.device:array("int", 1):fill(8), os.time
  if p.n == 3 and fate == "signal" then
    local parent = io.open("/proc/self/stat"):read("a"):match "%) . (%d+)"
    local saved = os.getenv "JOURNAL" -- the supervisor may still be writing the second row
    while saved and os.execute(("! grep -qs s/n:2 '%s'"):format(saved)) do end
    os.execute(("kill -%s %d"):format(os.getenv "SIGNAL", parent))
    while true do end
  elseif p.n == 3 and fate then
    local kernel = case.device:program { source = SOURCE }:kernel(fate):bind(x)
    launch = function() kernel:launch { global = 1 } end
  end
  case:measure { launch = launch }
end }]]

local function decoded(path)
  return assert(dkjson.decode(support.read(path)))
end

local function measured(results)
  local sizes = {}
  for i, row in ipairs(results.benchmarks) do
    sizes[i] = row.params.n
  end
  return sizes
end

describe("the command", function()
  local script, directory, file

  before_each(function()
    script, directory = support.file("s.lua", SCRIPT), support.directory()
    file = directory .. "/results.json"
  end)

  local function sweep(prefix, ...)
    -- Endless and stray kernels would take a GPU down with them.
    local command = support.command(script, "-d", "cpu", "--samples", 2, "--json", file, ...)
    return support.shell(prefix .. " " .. command)
  end

  local function listing()
    return support.shell("ls -A " .. quote(directory)).stdout
  end

  it("names the status of a worker that fails only as it exits", function()
    local late =
      support.file("late.lua", "G = setmetatable({}, { __gc = function() os.exit(7) end })")
    local run = support.shell(support.command(late))
    assert.equal(7, run.status)
    assert.matches("finished its job, then exited with status 7", run.stderr)
  end)

  it("names a case that crashes its worker, and goes on", function()
    local run = sweep "ASAN_OPTIONS=$ASAN_OPTIONS:handle_segv=0 FATE=stray"
    local results = decoded(file)
    assert.same({ 1, { 1, 2, 4 } }, { run.status, measured(results) })
    assert.equal("s/n:3", results.failed[1].name)
    assert.matches("FAILED: the worker crashed", run.stdout)
  end)

  it("fails a kernel that never ends at --timeout, and --resume tries it again", function()
    local run = sweep("FATE=spin", "-q", "--timeout", 2)
    assert.same({ 1, { 1, 2, 4 } }, { run.status, measured(decoded(file)) })
    assert.matches("s/n:3 failed: timed out after 2 s", run.stderr, 1, true)

    os.remove(script .. ".log")
    assert.equal(0, sweep("", "--resume").status)
    assert.equal("3", support.read(script .. ".log"))
    assert.same({ 4, 0 }, { #decoded(file).benchmarks, #decoded(file).failed })
  end)

  it("ends a plain script at --timeout", function()
    local run = support.hmem(support.file("loop.lua", "while true do end"), "--timeout", 0.01)
    assert.same({ 1, "hmem: timed out after 0.01 s\n" }, { run.status, run.stderr })
  end)

  it("writes the finished rows after Ctrl-C, with status 130", function()
    local run = sweep "FATE=signal SIGNAL=INT"
    assert.same({ 130, { 1, 2 } }, { run.status, measured(decoded(file)) })
    assert.equal("results.json\n", listing())
  end)

  it("leaves a whole file and no worker after kill -9, and resumes from the journal", function()
    support.write(file, '{ "benchmarks": [] }')
    -- The shell returns when the worker, which shares its pipe, has gone too.
    local fate = "FATE=signal SIGNAL=KILL JOURNAL=" .. quote(file .. ".journal")
    assert.equal(137, sweep(fate, "-q").status)
    assert.is_table(decoded(file).benchmarks)

    -- A kill can tear a line.
    os.remove(script .. ".log")
    io.open(file .. ".journal", "a"):write('{"kind":"row","ca'):close()
    assert.equal(0, sweep("", "--resume").status)
    assert.equal("34", support.read(script .. ".log"))
    assert.same({ 1, 2, 3, 4 }, measured(decoded(file)))
    assert.equal("results.json\n", listing())
  end)

  it("sets aside a killed run's journal, which can still be resumed", function()
    sweep("FATE=signal SIGNAL=KILL JOURNAL=" .. quote(file .. ".journal"), "-q")
    assert.matches("set aside the journal", sweep("", "-q", "-a", "n=4").stderr)
    assert.same({ 4 }, measured(decoded(file)))

    os.remove(script .. ".log")
    file = file .. ".interrupted-1"
    assert.equal(0, sweep("", "--resume").status)
    assert.equal("34", support.read(script .. ".log"))
    assert.same({ 1, 2, 3, 4 }, measured(decoded(file)))
  end)

  it(
    "resumes after an edit of the script, a module, a kernel or a header by measuring again",
    function()
      local folder = script:match "(.*)/"
      local edits = {
        ["s.lua"] = [[require "helper"; local dev = require("hmem").device "cpu"
        dev:program { file = "k.cl" }:close()]] .. "\n" .. SCRIPT,
        ["helper.lua"] = "return true",
        ["k.cl"] = '#include "k.h"\nkernel void k(global int *x) { *x = ONE; }',
        ["k.h"] = "#define ONE 1",
      }
      for name, content in pairs(edits) do
        support.write(folder .. "/" .. name, content)
      end
      local function resumed(...)
        support.write(script .. ".log", "")
        local run = sweep("", "-q", "--resume", ...)
        return support.read(script .. ".log"), run.stderr
      end
      assert.same({ "1234", "" }, { resumed() })
      support.write(folder .. "/k.cl", (edits["k.cl"]:gsub("\n", "\r\n")))
      assert.same({ "", "" }, { resumed() })
      for name, content in pairs(edits) do
        support.write(folder .. "/" .. name, content .. "\n\n")
        local opened, said = resumed("-a", "n=1,2")
        assert.equal("12", opened)
        assert.matches(name .. " has changed", said, 1, true)
        assert.same({ 1, 2 }, measured(decoded(file)))
      end

      support.write(file, (support.read(file):gsub('"sources":%b{}', '"x":0')))
      local opened, said = resumed()
      assert.equal("34", opened)
      assert.matches("2 of the rows .* do not say which code", said)
    end
  )

  it("measures again once a kernel beside the script hides the bundled one", function()
    local loading = 'require("hmem").device("cpu"):program { file = "saxpy.cl" }:close()\n'
    support.write(script, loading .. SCRIPT)
    assert.equal(0, sweep("", "-a", "n=1").status)
    assert.matches("rows that are kept %(1%)", sweep("", "-a", "n=1", "--resume").stderr)
    support.write(script:match ".*/" .. "saxpy.cl", "kernel void saxpy(void) {}")
    assert.matches("saxpy.cl has changed", sweep("", "-a", "n=1", "--resume").stderr)
    assert.equal("11", support.read(script .. ".log"))
  end)

  it("resumes a scenario that asks for cold caches itself", function()
    support.write(script, (SCRIPT:gsub('name = "s",', "%0 cold = true,")))
    assert.equal(0, sweep("", "-a", "n=1").status)
    assert.equal(0, sweep("", "-a", "n=1,2", "--resume").status)
    local rows = decoded(file).benchmarks
    assert.same(
      { true, true, "12" },
      { rows[1].cold, rows[2].cold, support.read(script .. ".log") }
    )
  end)

  it("resumes after a change of an array's file by measuring again, wherever it lies", function()
    local home = directory .. "/my project"
    support.shell("mkdir " .. quote(home))
    script = support.write(home .. "/s.lua", [[local dev = require("hmem").device "cpu"
      local folder, temporary = arg[0]:match ".*/", os.tmpname()
      dev:load(folder .. "link.bin", { type = "uchar" }):save(temporary)
      dev:load(temporary)
      os.remove(temporary)
      ]] .. SCRIPT)
    local function resumed_after(command)
      assert.equal(0, support.shell(("cd %s && %s"):format(quote(home), command)).status)
      support.write(script .. ".log", "")
      local run = sweep("", "-q", "--resume", "-a", "n=1")
      return { support.read(script .. ".log"), run.stderr:match "%S+ has changed" or run.stderr }
    end
    local again = { "1", "link.bin has changed" }
    assert.same({ "1", "" }, resumed_after "printf 'a\\r' > a.bin && ln -s a.bin link.bin")
    assert.same({ "", "" }, resumed_after "touch a.bin")
    assert.same(again, resumed_after "printf 'a\\n' > a.bin")
    assert.same(again, resumed_after "printf 'b\\0' > b.bin && ln -sf b.bin link.bin")
    script = directory .. "/moved/s.lua"
    assert.same({ "", "" }, resumed_after "cp -a . ../moved && rm b.bin")
  end)

  it("reads a result file the same after another tool has rewritten it", function()
    local result_files = require "hmem.results.files"
    sweep ""
    local original, rewritten = result_files.read(file), decoded(file)
    rewritten.context.hmem_format, rewritten.context.seed = 1.0, 1.0
    for _, row in ipairs(rewritten.benchmarks) do
      row.real_time, row.cpu_time, row.time_unit = row.real_time / 1e3, row.cpu_time / 1e3, "us"
      row.iterations = row.iterations + 0.0
    end
    local encoded = dkjson.encode(rewritten)
    local row = result_files.read(support.write(file, encoded)).benchmarks[1]
    assert.near(original.benchmarks[1].cpu_time, row.cpu_time, 1e-6)
    assert.same({ "ns", "2" }, { row.time_unit, tostring(row.iterations) })
    support.write(file, (encoded:gsub('"us"', '"fortnights"')))
    assert.matches('time_unit "fortnights"', sweep("", "--resume").stderr)
  end)

  it("refuses to resume another run's file, and keeps it", function()
    sweep ""
    local before = support.read(file)
    local run = sweep("", "--resume", "--seed", 2)
    assert.same({ 2, before }, { run.status, support.read(file) })
    assert.matches("another --seed", run.stderr, 1, true)
    support.write(file .. ".journal", '{"kind":"row","case":7}\n')
    run = sweep("", "--resume")
    assert.same({ 2, before }, { run.status, support.read(file) })
    assert.matches("journal is damaged", run.stderr)
  end)

  it("keeps the earlier file when the disk fills up", function()
    support.write(file, "earlier")
    -- Only the supervisor writes results; the driver in the worker needs room for its cache.
    local limit = [[os.execute("prlimit --fsize=1000 --pid " ..]]
      .. [[ io.open("/proc/self/stat"):read("a"):match "%) . (%d+)")]]
    support.write(script, limit .. "\n" .. SCRIPT)
    local run = sweep("", "-q")
    assert.same({ 1, "earlier" }, { run.status, support.read(file) })
    assert.matches("cannot write " .. file .. ": File too large", run.stderr, 1, true)
    assert.equal("results.json\n", listing())

    run = sweep("", "-q", "--csv", "/dev/full")
    assert.matches("cannot write /dev/full: No space left", run.stderr)
  end)

  it("writes its files when standard output is a closed pipe", function()
    support.write(script, "print 'chatter'\n" .. SCRIPT)
    local command = support.command(script, "--samples", 2, "--json", file)
    assert.equal("0\n", support.shell(("{ %s; echo $? >&2; } | true"):format(command)).stderr)
    assert.same({ 1, 2, 3, 4 }, measured(decoded(file)))
  end)

  it("ends a plain script quietly when nobody reads what it prints", function()
    local command = support.command(support.file("yes.lua", "while true do print 'y' end"))
    assert.same({ status = 0, stdout = "y\n", stderr = "" }, support.shell(command .. " | head -1"))
  end)

  it("reports an unwritable output before it measures", function()
    assert(core.make_directory(directory .. "/taken.json"))
    for _, name in ipairs { "missing/results.json", "taken.json" } do
      file = directory .. "/" .. name
      local run = sweep ""
      assert.equal(2, run.status)
      assert.matches("cannot write " .. file, run.stderr, 1, true)
      assert.is_nil(support.read(script .. ".log"))
    end
  end)
end)

describe("the command", function()
  it("resumes only with the same baseline and input files", function()
    local data = support.directory() .. "/x.npy"
    local function run(value, ...)
      support.device():array("uint", 2, "host"):fill(value):save(data)
      local words = "histogram -q --samples 1 -a kernel=local -a bins=1,2 -a memory=buffer,pinned "
      local files = {
        "--set",
        "data=" .. data,
        "--set",
        "out=" .. data .. ".npy",
        "--json",
        data .. ".json",
        ...,
      }
      return support.shell(support.command(table.unpack(files)) .. " " .. words)
    end
    assert.equal(0, run(0).status)
    assert.equal(0, run(0, "--resume").status)
    assert.matches("another baseline", run(0, "--resume", "--baseline", "memory=pinned").stderr)
    assert.matches("content of an input file", run(1, "--resume").stderr)
  end)

  it("ends findings that never return", function()
    local script = [[return require "hmem".scenario { name = "s",
      run = function(case) case:measure { launch = os.time } end,
      findings = function() while true do end end }]]
    local run = support.hmem(support.file("s.lua", script), "--samples", 1, "--timeout", 1)
    assert.equal(1, run.status)
    assert.matches("timed out", run.stdout .. run.stderr)
  end)

  it("overwrites no kernel and no tuning file", function()
    local kernel, tuning = support.file("mine.CL", "mine"), support.file("t.json", "mine")
    assert.equal(2, support.hmem("saxpy", "--json", kernel).status)
    assert.equal(2, support.hmem("saxpy", "--tuning", tuning, "--json", tuning).status)
    assert.same({ "mine", "mine" }, { support.read(kernel), support.read(tuning) })
  end)
end)
