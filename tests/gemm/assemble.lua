-- Compiles every tensor shape that a driver before 580 may be given, with no GPU: clang makes PTX,
-- and the `ptxas` that is named assembles it.
-- Usage: hmem tests/gemm/assemble.lua -- PTXAS
local problems = require "hmem.gemm.problem"
local quote = require("hmem.base.text").shell_quote
local source = require "hmem.program.source"
local tensor = require "hmem.gemm.tensor"
local tiles = require "hmem.gemm.tiles"

local CLANG = "clang-15 -x cl -O3 -w -target nvptx64-nvidia-nvcl -march=sm_80 -S -o - "
  .. "-Xclang -mlink-builtin-bitcode -Xclang /usr/lib/clc/nvptx64--nvidiacl.bc "
local CAPABILITIES = { wgmma = 90, mma = 80 }

local scratch = os.tmpname()
local group -- of the shape at hand; clang leaves it out of the PTX
local function through(command, text)
  assert(io.open(scratch, "w")):write(text):close()
  local pipe = assert(io.popen(command .. quote(scratch)))
  local output = pipe:read "a"
  assert(pipe:close(), command .. "failed: " .. output)
  return output
end

-- Stands in for the driver, and gives what the assembler says of the kernel's local memory.
function problems.program(problem, file, defines, how)
  local capability = problem.device.compute_capability
  defines.REAL, defines.VECTOR, defines.NVIDIA = problem.type, problem.vector, capability
  local ptx = through(CLANG, (source.assemble { file = file, defines = defines }))
    :gsub("%.version [%d.]+", ".version 8.0")
    :gsub("%.target sm_80", ".target sm_" .. capability)
    :gsub("(%.entry[^{]*){", "%1.reqntid " .. group .. "\n{")
  if how then
    ptx = how.edit(ptx)
  end
  local ptxas = "%s -v -o /dev/null -arch=%s 2>&1 "
  return through(ptxas:format(quote(arg[1]), ptx:match "%.target ([%w_]+)"), ptx):match "%d+ bytes smem"
end

for instructions, capability in pairs(CAPABILITIES) do
  local device = { compute_capability = capability, driver = "550.54.15" }
  for type, families in pairs(tensor.FAMILIES[instructions]) do
    local problem = problems.new(device, { type = type, count = 1 })
    for _, family in ipairs(families) do
      local assembled = 0
      for _, model in ipairs(family.models) do
        local shape = tiles.shape(family, model, 1)
        if family.fits(problem, shape) then
          local name = ("%s {%s}"):format(family.file:match "[^/]*$", table.concat(model, ","))
          group = family.group(shape)
          print(instructions, type, name, assert(family.build(problem, shape)))
          assembled = assembled + 1
        end
      end
      assert(assembled > 0, family.file .. " has no shape that fits 48 KiB")
    end
  end
end
os.remove(scratch)
