-- `auto` and `tuned` beside the libraries that are installed. Every row multiplies the same
-- matrices, already on the device, several times in a row and then waits; the wall clock times it.
local core = require "hmem.core"
local gemm = require "hmem.gemm"
local hmem = require "hmem"

local PEERS = {
  cublas = { module = "gemm_cublas" },
  cublas_graph = { module = "gemm_cublas", mode = "graph", up_to = 1024 },
  cublas_tf32 = { module = "gemm_cublas", mode = "tf32", up_to = 4096, tolerance = 2 ^ -9 },
  clblast = { module = "gemm_clblast", up_to = 4096 },
  openblas = { module = "gemm_openblas" },
}
local TRANSPOSES = gemm.axes.transpose.choices
local BATCH_SECONDS, MAX_BATCH = 0.01, 200
local THOROUGH_WORK = 1 << 28 -- multiplications that the reference may spend on a row's error

local device = hmem.device()
local contenders = device.type == "cpu" and { "openblas", "clblast", "auto" }
  or device.compute_capability and {
    "cublas",
    "cublas_graph",
    "cublas_tf32",
    "clblast",
    "tuned",
    "auto",
  }
  or { "clblast", "auto" }

-- Every row of a size and input multiplies the same bytes, so they are drawn once.
local drawn = {}
local function draw(case, p)
  local key = table.concat({ p.n, p.input, p.type, p.transpose }, " ")
  if drawn.key ~= key then
    local wanted = { n = p.n, input = p.input, type = p.type, transpose = p.transpose }
    local c, a, b, transposes = gemm.operands(case, wanted)
    drawn = { key = key, a = a:tobytes(), b = b:tobytes(), transposes = transposes }
    drawn.request, drawn.shapes =
      core.gemm_request(c, a, b, transposes), { c.shape, a.shape, b.shape }
  end
  return drawn.request
end

local function matrices(memory)
  local type, shapes = drawn.request.type, drawn.shapes
  return device:array(type, shapes[1], memory),
    device:array(type, shapes[2], memory):write(drawn.a),
    device:array(type, shapes[3], memory):write(drawn.b)
end

local function open_peer(case, peer)
  if not package.searchpath(peer.module, package.cpath) then
    case:skip "the library is not installed"
  end
  local library = require(peer.module)(drawn.request, drawn.a, drawn.b, device.name, peer.mode)
  library:multiply(1) -- its first call may compile
  return library
end

return hmem.scenario {
  name = "gemm_peers",
  summary = "hmem's GEMM beside cuBLAS, CLBlast and OpenBLAS",
  axes = {
    {
      n = {
        default = { 256, 512, 1024, 2048, 4095, 4096, 4097, 8192 },
        cpu = { 512, 1024, 2048 },
        accept = gemm.axes.n.accept,
      },
    },
    { input = gemm.axes.input },
    {
      type = { default = { "float" }, cpu = { "float", "double" }, choices = { "float", "double" } },
    },
    { transpose = { default = { "nn" }, cpu = TRANSPOSES, choices = TRANSPOSES } },
    { by = { default = contenders, choices = true } },
  },
  options = { { thorough = "any value: take the error over more rows" } },
  -- The lesser peers sit out the odd and the largest sizes, and all but plain products, to keep the run short.
  where = function(p)
    local limit = PEERS[p.by] and PEERS[p.by].up_to
    local is_plain = p.type == "float" and p.transpose == "nn"
    return not limit or is_plain and (type(p.n) == "string" or p.n <= limit and p.n % 2 == 0)
  end,
  baseline = { by = contenders[1] },
  columns = { { error = "%.1e" } },
  clock = "wall",
  time = device.type == "cpu" and 1 or 0.15,
  run = function(case, p)
    local peer, request = PEERS[p.by], draw(case, p)
    local library <close> = peer and open_peer(case, peer)
    local c, a, b, plan
    if not peer then
      c, a, b = matrices "buffer"
      plan = gemm.plan(p.by, c, a, b, case, drawn.transposes)
    end
    local flops = 2.0 * request.m * request.n * request.k
    local expected_rate = device.type == "cpu" and 1e11 or 5e13
    local count = math.min(math.ceil(BATCH_SECONDS * expected_rate / flops), MAX_BATCH)
    local function multiply(times)
      if library then
        library:multiply(times)
      else
        plan:launch(times)
      end
    end
    case:measure {
      flops = count * flops,
      items = count,
      per = "product",
      outputs = plan and { c } or nil,
      -- So that no sample pays for waking threads or switching the GPU to another context.
      reset = function()
        multiply(1)
      end,
      launch = function()
        multiply(count)
      end,
      verify = function()
        if library then
          c, a, b = matrices "host"
          c:write(library:read())
        elseif plan:path() then
          case:note(plan:path())
        end
        local right, why, error = gemm.check(c, a, b, {
          transpose_a = request.transpose_a,
          transpose_b = request.transpose_b,
          rows = case.set.thorough and math.ceil(THOROUGH_WORK / #b),
          tolerance = peer and peer.tolerance,
        })
        if right then
          case:record("error", error)
        end
        return right, why
      end,
    }
  end,
}
