-- The vendors' own compilers, with no device. hmem plans its programs under the profile layer, which
-- keeps their text. .ci/checks/compilers sets up ocloc and runs this.
local lists = require "hmem.base.lists"
local paths = require "hmem.base.paths"
local quote = require("hmem.base.text").shell_quote
local support = require "tests.support"

-- Kernel files that only some devices can build.
local NOT_PORTABLE = { "^gemm/tensor", "^stepper/device_enqueue" }

-- Commands that make each library plan its default shapes, at the sizes that people use.
local LIBRARIES = {
  {
    name = "GEMM",
    folder = "gemm",
    "gemm_sweep --samples 1 -a memory=buffer -a kernel=tuned -a type=float,double -a n=256,1024,2048",
  },
  {
    name = "the stepper",
    folder = "stepper",
    "million_steps --samples 1 -a strategy=folded -a fold=auto -a steps=1000 -a grid=32,256,2048,64x64x64",
  },
}

local function for_amd(target)
  return function(path)
    local libraries = paths.glob("/usr/lib", "*/amdgcn/bitcode")[1]
    local command =
      "clang-15 -x cl -O3 -target amdgcn-amd-amdhsa -mcpu=%s --rocm-device-lib-path=%s -S -o - %s"
    local run = support.shell(command:format(target, libraries, quote(path)))
    return run.status == 0 or run.stderr, run.stdout:match "%.vgpr_spill_count: +[1-9]%d*"
  end
end

local function for_intel(path)
  local command = "timeout 30 ocloc compile -device dg2 -out_dir %s -file %s"
  local run = support.shell(command:format(quote(support.directory()), quote(path)))
  return run.status == 0 or run.status .. ": " .. run.stdout, run.stdout:match "[^\n]*spilled[^\n]*"
end

---Each gives true or the compiler's complaint, and then what it said of spills.
local COMPILERS = {
  amd = { gfx1030 = for_amd "gfx1030", gfx90a = for_amd "gfx90a" },
  intel = { dg2 = for_intel },
}

---The distinct programs that these commands build, each with the bundled `files` that it holds.
local function programs_of(variables, commands)
  local directory, programs, seen = support.directory(), {}, {}
  local layer = ("OPENCL_LAYERS=%s PROFILE_SOURCES=%s %s "):format(
    quote(support.built "profile.so"),
    quote(directory),
    variables
  )
  for _, words in ipairs(commands) do
    support.shell(layer .. quote(support.executable) .. " " .. words)
  end
  for _, path in ipairs(paths.glob(directory, "*.cl")) do
    local code, files = support.read(path), {}
    for file in code:gmatch '#line 1 "([^"]*%.cl)"' do
      files[#files + 1] = file:sub(#paths.kernels + 2)
    end
    programs[#programs + 1] = not seen[code] and { path = path, code = code, files = files } or nil
    seen[code] = true
  end
  return programs
end

local function title(program)
  return table.concat(program.files, ", ") .. "\n" .. program.code:match '^(.-)#line 1 "/'
end

local function is_portable(file)
  for _, pattern in ipairs(NOT_PORTABLE) do
    if file:match(pattern) then
      return false
    end
  end
  return true
end

describe("AMD's and Intel's compilers", function()
  it("build every portable kernel file", function()
    -- Intel's profile has no double, and neither has its compiler for this card.
    local programs = programs_of("PROFILE=intel PROFILE_DRY=1", {
      "doctor --full --json -",
      "million_steps --samples 1 -a strategy=barrier_only -a grid=32 -a steps=2",
    })
    local cpu_shapes = programs_of("", {
      "histogram --samples 1 -a n=1000 -a memory=buffer -a input=uniform",
      "gemm_sweep --samples 1 -a n=64 -a memory=buffer",
      "million_steps --samples 1 -a strategy=folded -a fold=3 -a grid=20,40x40x40 -a steps=6",
    })
    table.move(cpu_shapes, 1, #cpu_shapes, #programs + 1, programs)
    -- These need no defines, and no run above reaches them.
    for _, file in ipairs { "runner/cache_size.cl", "stepper/models.cl" } do
      programs[#programs + 1] =
        { path = paths.bundled_kernel(file), code = '#line 1 "/', files = { file } }
    end
    local rates = support.read(paths.bundled_kernel "explain/rates.cl")
    programs[#programs + 1] = {
      path = support.file("rates.cl", "#define MASK 255\n" .. rates),
      code = '#line 1 "/',
      files = { "explain/rates.cl" },
    }
    local built = {}
    for _, program in ipairs(programs) do
      local is_new = false
      for _, file in ipairs(program.files) do
        is_new, built[file] = is_new or not built[file], true
      end
      for _, targets in pairs(is_new and COMPILERS or {}) do
        for target, compile in pairs(targets) do
          assert.equal(true, (compile(program.path)), target .. ": " .. title(program))
        end
      end
    end
    local missing = {}
    for _, path in ipairs(paths.glob(paths.kernels, "*/*.cl")) do
      local file = path:sub(#paths.kernels + 2)
      missing[#missing + 1] = is_portable(file) and not built[file] and file or nil
    end
    assert.same({}, missing)
  end)

  for _, profile in ipairs(lists.sorted_keys(COMPILERS)) do
    for _, library in ipairs(LIBRARIES) do
      it(("spill nothing in %s's default shapes for %s"):format(library.name, profile), function()
        local spills, compiled = {}, 0
        for _, program in ipairs(programs_of("PROFILE_DRY=1 PROFILE=" .. profile, library)) do
          local is_planned = (program.files[1] or ""):match "^%a+" == library.folder
          for target, compile in pairs(is_planned and COMPILERS[profile] or {}) do
            local built, spill = compile(program.path)
            assert.equal(true, built, target .. ": " .. title(program))
            spills[#spills + 1] = spill and ("%s: %s in %s"):format(target, spill, title(program))
            compiled = compiled + 1
          end
        end
        assert.same({ true, {} }, { compiled > 0, spills })
      end)
    end
  end
end)
