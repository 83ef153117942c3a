local Candidates = require "hmem.optimize.candidates"
local Instance = require "hmem.launch.instance"
local captures = require "tests.capture.support"
local changes_of = require "hmem.optimize.changes"
local diff = require "hmem.optimize.diff"
local hmem = require "hmem"
local lists = require "hmem.base.lists"
local new_subject = require "hmem.optimize.subject"
local outcomes = require "hmem.optimize.outcomes"
local paths = require "hmem.base.paths"
local quote = require("hmem.base.text").shell_quote
local rewrites = require "hmem.optimize.rewrites"
local scenarios = require "tests.optimize.support"
local support = require "tests.support"

local scenario_of, with_subject = scenarios.write, scenarios.with_subject

local function kernel_with(body)
  return ("kernel void k(global int *y, global const int *x, int n) {\n    %s\n}\n"):format(body)
end

-- With n a constant, the whole loop folds away.
local SLOW =
  kernel_with "uint v = x[get_global_id(0)];\n    for (int j = 0; j < 2000; j++) v = v / n + j * (n - 1);\n    y[get_global_id(0)] = v;"

-- These kernels share a program, so that it is built and read once.
local KERNELS = [[
#define KERNEL(name) kernel void name(global int *y, global const int *x, int n)
#define ID(kind) get_##kind##_id(0)
int own(void) { return ID(local); }
KERNEL(loops) { for (int j = 0; j < n; j++) y[get_global_id(0)] += x[j]; }
KERNEL(observes) { y[get_global_id(0)] = own(); }
KERNEL(waits) { barrier(CLK_GLOBAL_MEM_FENCE); }
KERNEL(counts) { atomic_inc(y); }
KERNEL(signals) { *(volatile global int *)y = 1; }
KERNEL(races) { int i = get_global_id(0); y[i] = i ? y[i - 1] + x[i] : n; }
KERNEL(prints) { if (n < 0) printf("%d", n); }
KERNEL(stores) { y[get_global_id(0)] = n; }
KERNEL(measures) { y[get_global_id(0)] = get_global_size(0); }
]]

local function usable(kernel, how)
  return with_subject(KERNELS, lists.merged({ kernel = kernel }, how), function(subject)
    return table.concat(lists.map(rewrites.for_subject(subject), "id"), " ")
  end)
end

describe("a rewrite's proof", function()
  it("holds for a kernel that keeps to itself", function()
    assert.equal("no_alias constants group unroll coarsen", usable "loops")
  end)

  it("sees the work-group through macros and functions", function()
    assert.equal("no_alias constants", usable "observes")
  end)

  it("allows no `restrict` and no other geometry where work-items pass data", function()
    for _, kernel in ipairs { "waits", "counts", "signals" } do
      assert.equal("constants", usable(kernel), kernel)
    end
  end)

  it("allows only those with no condition on memory where an array is passed twice", function()
    assert.equal("constants unroll", usable("loops", { second = "y" }))
  end)

  it("makes no constant of a counter", function()
    assert.not_matches(
      "constants",
      usable("loops", { varying = { arguments = { 3 }, sizes = true } })
    )
  end)

  it("does not offer the launch's own work-group", function()
    with_subject(KERNELS, { kernel = "loops" }, function(subject)
      local groups = require("hmem.optimize.rewrites.group").choices(subject, {})
      assert.same({ 16, 256 }, lists.head(lists.map(groups, 1), 2))
    end)
  end)
end)

describe("a rewrite's conditions", function()
  local function when(kernel, choices)
    return with_subject(KERNELS, { kernel = kernel }, function(subject)
      return rewrites.make(subject, choices).when
    end)
  end

  it("fix the global size only where the new kernel counts on it", function()
    local constants = { constants = "integers" }
    assert.is_nil(when("stores", constants).global)
    assert.same({ 4096 }, when("measures", constants).global)
    assert.same({ 4096 }, when("stores", { constants = "integers", group = { 48 } }).global)
  end)

  it("prove nothing where the program lets the compiler reorder sums", function()
    local code =
      "kernel void k(global float *y, global float *x, int n) { for (int j = 0; j < n; j++) y[get_global_id(0)] += x[j]; }"
    with_subject(code, { options = "-cl-fast-relaxed-math" }, function(subject, instance)
      local candidates = Candidates.new(subject, instance, instance.launches[1])
      local best = candidates:get { no_alias = true }
      best.seconds, candidates.original.seconds = 1, 2
      local outcome = outcomes.so_far { subject = subject, best = best, candidates = candidates }
      local target = { size = { fewest_items = 1, most_items = 1 }, outcomes = { outcome } }
      local change = changes_of(support.directory(), { name = "k" }, { target })[1]
      assert.same({ false, true }, { change.proven, change.exact })
    end)
  end)
end)

describe("a winner's source", function()
  local CHOICES = { no_alias = true, constants = "integers", unroll = { turns = 8 } }
  local BODY = "for (int j = 0; j < n; j++) // each one\n        y[get_global_id(0)] += AT(j);"

  it("is the author's own text with the edits, where that compiles to the same", function()
    with_subject("#define AT(j) x[j]\n" .. kernel_with(BODY), {}, function(subject)
      assert.equal(
        [[
#define AT(j) x[j]
kernel void k(global int *restrict y, global const int *restrict x, int hmem_unused_n) {
    int n = 7;
    #pragma unroll 8
    for (int j = 0; j < n; j++) // each one
        y[get_global_id(0)] += AT(j);
}
]],
        diff.source(subject, CHOICES)
      )
    end)
  end)

  it("leaves the program's other kernels as they were, even where they share a function", function()
    local code =
      "int own(void) { return get_global_id(0); }\nkernel void other(global int *y) { y[own()] = own(); }\n"
    with_subject(code .. kernel_with "y[own()] = x[own()];", {}, function(subject)
      local edited = diff.source(subject, { coarsen = { dimension = 1, items = 4 } })
      local y = support.device():array("int", 3):fill(9)
      support
        .device()
        :program({ source = edited })
        :kernel("other")
        :bind(y)
        :launch { global = 2, offset = 1 }
      assert.same({ 9, 1, 2 }, y:read())
    end)
  end)

  it("has its macros expanded where they hide the parameters", function()
    local code = "#define AT(j) x[j]\n#define POINTERS global int *y, global const int *x\n"
      .. ("kernel void k(POINTERS, int n) {\n%s\n}\n"):format(BODY)
    with_subject(code, {}, function(subject)
      assert.matches("restrict y.*restrict x.*x%[j%]", diff.source(subject, CHOICES))
    end)
  end)
end)

describe("a candidate's check", function()
  it("sees other rounding that the real input hides", function()
    local code =
      "kernel void k(global float *y, global const float *x, int n) { int i = get_global_id(0); y[i] = %s; }"
    with_subject(code:format "(y[i] + x[i]) + n", {}, function(subject, instance)
      local candidates = Candidates.new(subject, instance, instance.launches[1])
      local reordered = candidates:get { no_alias = true }
      reordered.spec = { source = code:format "y[i] + (x[i] + n)" }
      assert.equal("different", candidates:check(reordered))
      assert.equal("identical", candidates:check(candidates:get { constants = "integers" }))
    end)
  end)
end)

describe("hmem optimize, for a scenario,", function()
  it("writes a source that is faster and right, and replaces no file of the user's", function()
    local script = scenario_of(SLOW, { n = 1, contents = "random = true" })
    local report = hmem.optimize(script, { time = 1 })
    local kernel = report.kernels[1]
    assert.equal("faster", kernel.verdict, kernel.reason)
    assert.is_number(lists.find(kernel.changes, "constants"))
    assert.matches("n = 1.*\n%+    int n = 1;", report.diff)
    assert.matches(
      "^// Written by hmem optimize.*only for launches that have the values",
      support.read(kernel.file)
    )

    support.write(kernel.file, "// mine\n")
    local run = support.hmem("optimize", script, "--time", 1)
    assert.same({ 2, "// mine\n" }, { run.status, support.read(kernel.file) })
  end)

  it("leaves alone a kernel whose result depends on the order of its work-items", function()
    local script = scenario_of(KERNELS, { kernel = "races" })
    local instance <close> = Instance.open(dofile(script).original(), support.device())
    local subject = new_subject(instance, instance.launches[1], {})
    local candidates = Candidates.new(subject, instance, instance.launches[1])
    -- Which work-group is fastest, and whether a race shows, are the device's affair.
    function candidates.build() end
    function candidates.time(_, candidate)
      candidate.seconds = candidate.choices.group and 1 or 2
    end
    function candidates.check(_, candidate)
      return candidate.choices.group and "different" or "identical"
    end
    function candidates.real.compare()
      return "identical"
    end
    local _, fault = require "hmem.optimize.search"(
      candidates,
      { deadline = hmem.now() + 60, report = function() end }
    )
    assert.equal("race", fault)
  end)

  it("starts no further search once the time is up", function()
    local script = scenario_of(KERNELS, { kernel = "prints" })
    local targets = lists.map({ 1, 2 }, function()
      return { script = script, weight = 1, varying = {}, outcomes = {} }
    end)
    require "hmem.optimize.targets"(targets, { time = 1e-6, observe = function() end })
    assert.same(
      { "side_effects", "no_time" },
      { targets[1].outcomes[1].reason, targets[2].outcomes[1].reason }
    )
  end)

  it("leaves alone a kernel that prints", function()
    local run = support.hmem("optimize", (scenario_of(KERNELS, { kernel = "prints" })))
    assert.equal(0, run.status, run.stderr)
    assert.matches("left as it is: it prints.*No change made it faster", run.stdout)
  end)
end)

describe("hmem optimize", function()
  for cause, words in pairs {
    ["the program after --"] = { "./app" },
    ["at least 5 rounds"] = { "--rounds", 2, "--", "true" },
    ["between 0 and 1"] = { "--tolerance", 2, "--", "true" },
    ["is no kernel scenario"] = { "scenarios/saxpy.lua" },
  } do
    it("refuses: " .. cause, function()
      local run = support.hmem("optimize", table.unpack(words))
      assert.equal(2, run.status)
      assert.matches(cause, run.stderr, 1, true)
    end)
  end

  describe("with a program that reads a pipe and writes to standard error,", function()
    local function optimize(feed, check)
      local source = support.file("k.cl", SLOW)
      local program = ("echo chatter >&2; read n && %s && exec %s kernel %s -cl-kernel-arg-info %s"):format(
        check,
        quote(support.built "apply_player"),
        quote(source),
        "buffer 4096 1 buffer 4096 2 launch 1024 64 m0 m1 i$n"
      )
      local directory = support.directory()
      local hmem_command = support.command(
        "optimize",
        "-o",
        directory,
        "--time",
        1,
        "--rounds",
        5,
        "--",
        "sh",
        "-c",
        program
      )
      return support.shell(("%s | { %s && read rest && echo $rest; }"):format(feed, hmem_command)),
        directory
    end

    it("gives every run that input, leaves the rest unread, and shows the errors once", function()
      local run = optimize("{ echo 1; echo 2; yes 3; }", "true")
      assert.same({ 0, "2\n" }, { run.status, run.stdout }, run.stderr)
      assert.matches("in turn with and without", run.stderr)
      assert.equal(1, select(2, run.stderr:gsub("chatter\n", "")))
    end)

    it("keeps no change if a later run fails, and shows why it did", function()
      local run, directory =
        optimize("echo 1", ("mkdir %s/once"):format(quote(support.directory())))
      assert.equal(1, run.status, run.stderr)
      assert.matches("File exists.*ended with status 1.*a run of the program failed", run.stderr)
      assert.same({}, require("hmem.apply.plan").stored(directory).changes)
    end)
  end)

  it("gives a failing program's status, and says when there is no kernel", function()
    local directory = support.directory()
    assert.equal(1, support.hmem("optimize", "-o", directory, "--", "false").status)
    local run = support.hmem("optimize", "-o", directory, "--", "true")
    assert.equal(0, run.status, run.stderr)
    assert.matches("no OpenCL kernel", run.stderr)
  end)

  it("deletes cached binaries once they pass 512 MiB, and keeps the sources", function()
    local cache = support.directory()
    local folder = cache .. "/hmem/binaries"
    local function names_after_adding(name, mebibytes)
      local path = quote(folder .. "/" .. name)
      local add = ("mkdir -p %s && truncate -s %dM %s"):format(quote(folder), mebibytes, path)
      local optimize = support.command("optimize", "-o", support.directory(), "--", "true")
      local run = support.shell(("%s && %s %s"):format(add, captures.with_cache(cache), optimize))
      assert.equal(0, run.status, run.stderr)
      return lists.map(paths.glob(folder, "*-*"), paths.base)
    end
    assert.same({ "text-1" }, names_after_adding("text-1", 1))
    assert.same({ "build-1", "text-1" }, names_after_adding("build-1", 512))
    assert.same({ "text-1" }, names_after_adding("build-2", 1))
  end)

  it("may write its page into its folder, run after run", function()
    local directory = support.directory() .. "/new"
    for _, program in ipairs { "true", "false", "true" } do
      local run =
        support.hmem("optimize", "-o", directory, "--html", directory .. "/./a.html", "--", program)
      assert.equal(program == "true" and 0 or 1, run.status, run.stderr)
    end
    assert.matches("no OpenCL kernel", support.read(directory .. "/a.html"))
  end)
end)
