local Machine = require "hmem.doctor.machine"
local dkjson = require "dkjson"
local doctor = require "hmem.doctor.diagnosis"
local files = require "hmem.base.files"
local paths = require "hmem.base.paths"
local quote = require("hmem.base.text").shell_quote
local support = require "tests.support"
local worker = require "hmem.doctor.worker"

local SLOT, ICD = "/sys/bus/pci/devices/0000:01:00.0", "/etc/OpenCL/vendors/nvidia.icd"
local LIBRARY = "/usr/lib/x86_64-linux-gnu/libnvidia-opencl.so.1"
local CARD = { index = 0, name = "Card", type = "gpu", vendor = "NVIDIA", platform = "NVIDIA CUDA" }
CARD.compute_units, CARD.clock_mhz = 1, 1

---Examines a machine with a working card, but for `changes`: a file's content, or false for none.
local function examine(changes, variables, list)
  local root = support.directory()
  local tree = {
    ["/proc/self/maps"] = "7f-7f r-xp 0 0:0 1 /lib/libOpenCL.so.1\n",
    ["/lib/libOpenCL.so.1"] = "\0OCL_ICD_VENDORS\0OCL_ICD_FILENAMES\0",
    [SLOT .. "/class"] = "0x030200\n",
    [SLOT .. "/vendor"] = "0x10de\n",
    [SLOT .. "/driver"] = "",
    [ICD] = "libnvidia-opencl.so.1\n",
    [LIBRARY] = "",
    ["/dev/nvidiactl"] = "",
    ["/dev/nvidia0"] = "",
    ["/dev/nvidia-uvm"] = "",
  }
  for path, content in pairs(changes) do
    tree[path] = content or nil
  end
  for path, content in pairs(tree) do
    files.make_directories(paths.directory(root .. path))
    support.write(root .. path, content)
  end
  local machine = Machine.new(root, function(name)
    return (variables or {})[name]
  end)
  function machine.denies(path) -- permissions do not bind root, who may be running this
    return support.read(path) == "denied"
  end
  local findings = doctor.examine(machine, function(libraries)
    local outcomes = { [worker.LISTING] = { value = list or {} }, [worker.running(CARD)] = {} }
    for _, library in ipairs(libraries) do
      outcomes[worker.loading(library)] = {}
    end
    return outcomes
  end)
  local lines = {}
  for _, finding in ipairs(findings) do
    lines[#lines + 1] = finding.level ~= "ok" and ("%s => %s"):format(finding.text, finding.fix)
      or nil
  end
  return lines
end

describe("hmem doctor", function()
  it("has no complaint of a card that works", function()
    assert.same({}, examine({}, { CUDA_VISIBLE_DEVICES = "0" }, { CARD }))
  end)

  for cause, case in pairs {
    ["no kernel module => apt install"] = { { [SLOT .. "/driver"] = false } },
    ["has no OpenCL driver => apt install"] = { { [ICD] = false, [LIBRARY] = false } },
    ["no .icd file names it => .*libnvidia%-opencl.so.1' | sudo tee .*/nvidia.icd"] = {
      { [ICD] = false },
    },
    ["carriage return.* => echo libnvidia%-opencl.so.1 |"] = {
      { [ICD] = "\u{feff}libnvidia-opencl.so.1\r\n" },
    },
    ["in lower case => sudo mv"] = { { [ICD] = false, [ICD:gsub("icd$", "ICD")] = "" } },
    ["names no library"] = { { [ICD] = "\n" } },
    ["no device file /dev/nvidia%-uvm"] = { { ["/dev/nvidia-uvm"] = false } },
    ["may not open .*/dev/nvidia0 => sudo usermod"] = { { ["/dev/nvidia0"] = "denied" } },
    ["CUDA_VISIBLE_DEVICES='' hides its devices => unset"] = { {}, { CUDA_VISIBLE_DEVICES = "" } },
    ["is no directory .* => unset OCL_ICD_VENDORS"] = { {}, { OCL_ICD_VENDORS = "/no/such" } },
    ["loader, /lib/libOpenCL.so.1, ignores it"] = { {}, { OPENCL_VENDOR_PATH = "/tmp" } },
    ["loads, but gives no device => see that nvidia%-smi"] = { {} },
  } do
    it("finds: " .. cause, function()
      assert.matches(cause, examine(case[1], case[2])[1])
    end)
  end

  it("runs a kernel on each real device", function()
    local run = support.hmem("doctor", "--json", "-")
    local report, passed = dkjson.decode(run.stdout), 0
    for _, finding in ipairs(report.findings) do
      passed = passed + (finding.level == "ok" and finding.subject:match "^device %d" and 1 or 0)
    end
    assert.equal(#require("hmem").devices(), passed)
    assert.equal(report.healthy and 0 or 1, run.status)
  end)

  it("names a missing library, and outlives one that crashes as it loads", function()
    local directory = paths.directory(support.file("gone.icd", "libgone.so.1\n"))
    local source = "__attribute__((constructor)) void go(void) { __builtin_trap(); }"
    local library = directory .. "/libtrap.so"
    local build = ("echo '%s' | cc -shared -x c - -o %s"):format(source, quote(library))
    assert.equal(0, support.shell(build).status)
    support.write(directory .. "/broken.icd", library .. "\n")
    local settings = ("env -u OCL_ICD_FILENAMES OCL_ICD_VENDORS=%s/ "):format(quote(directory))
    local run = support.shell(settings .. support.command "doctor")
    local said = run.stdout:gsub("%s+", " ")
    assert.equal(2, run.status)
    assert.matches("libtrap.so does not load: the worker crashed", said, 1, true)
    assert.matches("libgone.so.1 does not load: libgone.so.1: cannot open", said, 1, true)
  end)
end)
