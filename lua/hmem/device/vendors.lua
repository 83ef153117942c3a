-- What is known of each vendor's drivers and devices beyond what they report. It is all data.
local vendors = {}

---@class hmem.KnownDriver
---@field name string
---@field library string the start of its file's name
---@field platform string part of its platform's name
---@field pci_vendor? string of the GPUs that it drives
---@field nodes? string[] the device files that it opens, as wildcards
---@field hidden_by? string[] variables that choose among its devices
---@field install? string
---@field advice? string for when it loads and still gives no device
---@field reports_last_cache? boolean its GPUs' `cache_bytes` is their last cache
---@field lacks? table<string, boolean> features that it reports or should have, but crashes on
---@field second_choice? boolean the maker's own driver is the default for a card that both serve
---@field item_registers? integer 4-byte registers that a work-item can use without spilling
---@field unrolls_quickly? boolean its compiler takes seconds for long unrolled code, not minutes

---@type hmem.KnownDriver[]
vendors.DRIVERS = {
  {
    name = "NVIDIA",
    library = "libnvidia-opencl.so",
    platform = "NVIDIA",
    pci_vendor = "0x10de",
    nodes = { "/dev/nvidiactl", "/dev/nvidia[0-9]*", "/dev/nvidia-uvm" },
    hidden_by = { "CUDA_VISIBLE_DEVICES" },
    install = "apt install nvidia-driver nvidia-opencl-icd; start a container with --gpus all",
    advice = "see that nvidia-smi works; after a driver's update, restart the machine",
    item_registers = 255,
    unrolls_quickly = true,
  },
  {
    name = "AMD",
    library = "libamdocl64.so",
    platform = "AMD",
    pci_vendor = "0x1002",
    nodes = { "/dev/kfd", "/dev/dri/renderD*" },
    hidden_by = { "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL" },
    install = "install ROCm's rocm-opencl-runtime",
    advice = "see that rocminfo lists the card",
  },
  {
    name = "Intel GPU",
    library = "libigdrcl.so",
    platform = "Graphics",
    pci_vendor = "0x8086",
    nodes = { "/dev/dri/renderD*" },
    install = "apt install intel-opencl-icd",
    reports_last_cache = true,
    item_registers = 90,
  },
  { name = "Intel CPU", library = "libintelocl.so", platform = "Intel(R) OpenCL" },
  {
    name = "PoCL",
    library = "libpocl.so",
    platform = "Portable Computing Language",
    hidden_by = { "POCL_DEVICES" },
    advice = "POCL_DEBUG=all hmem devices shows why",
  },
  {
    name = "Rusticl",
    library = "libRusticlOpenCL.so",
    platform = "rusticl",
    advice = "set RUSTICL_ENABLE to the card's Mesa driver, such as radeonsi or iris",
    lacks = { indexed_arguments = true },
    second_choice = true,
  },
  { name = "Clover", library = "libMesaOpenCL.so", platform = "Clover", second_choice = true },
  {
    name = "Oclgrind",
    library = "liboclgrind-rt",
    platform = "Oclgrind",
    reports_last_cache = true,
  },
}

---@class hmem.NvidiaArchitecture
---@field l2_mib number the smallest L2 of its cards; the driver reports the sum of the L1 caches
---@field warps integer that one multiprocessor holds
---@field groups integer
---@field local_kib integer
---@field fast_tensor_cores? boolean three products on tensor cores are faster than one without

---By compute capability.
---@type table<integer, hmem.NvidiaArchitecture>
vendors.NVIDIA = {
  [70] = { l2_mib = 4.5, warps = 64, groups = 32, local_kib = 96 },
  [75] = { l2_mib = 1, warps = 32, groups = 16, local_kib = 64 },
  [80] = { l2_mib = 24, warps = 64, groups = 32, local_kib = 164, fast_tensor_cores = true },
  [86] = { l2_mib = 2, warps = 48, groups = 16, local_kib = 100 },
  [87] = { l2_mib = 2, warps = 48, groups = 16, local_kib = 164 },
  [89] = { l2_mib = 12, warps = 48, groups = 24, local_kib = 100 },
  [90] = { l2_mib = 50, warps = 64, groups = 32, local_kib = 228, fast_tensor_cores = true },
  [100] = { l2_mib = 126, warps = 64, groups = 32, local_kib = 228, fast_tensor_cores = true },
  [103] = { l2_mib = 126, warps = 64, groups = 32, local_kib = 228, fast_tensor_cores = true },
  [110] = { l2_mib = 32, warps = 48, groups = 24, local_kib = 228 },
  [120] = { l2_mib = 24, warps = 48, groups = 24, local_kib = 100 },
  [121] = { l2_mib = 24, warps = 48, groups = 24, local_kib = 100 },
}

---The rules by which `hmem explain` costs a kernel's accesses. Sizes are in bytes.
---@class hmem.HardwareModel
---@field name string
---@field title string
---@field warp integer the accesses of one request
---@field sector integer the least that moves to or from global memory
---@field sector_name string
---@field line integer what the nearest cache serves at once
---@field banks? integer of local memory, each a word wide
---@field serial_constants? boolean constant memory serves one address at a time
---@field is_serial? boolean a core runs its work-items one after another
---@field unit_warps? integer how many warps a typical compute unit holds
---@field unit_groups? integer
---@field unit_local_kib? integer

-- stylua: ignore
---@type table<string, hmem.HardwareModel>
vendors.MODELS = {
  nvidia = {
    name = "nvidia", title = "an NVIDIA GPU", warp = 32, banks = 32, serial_constants = true,
    sector = 32, sector_name = "sector", line = 128,
    unit_warps = 48, unit_groups = 16, unit_local_kib = 100,
  },
  amd = {
    name = "amd", title = "an AMD GPU", warp = 64, banks = 32,
    sector = 64, sector_name = "line", line = 64,
    unit_warps = 32, unit_groups = 16, unit_local_kib = 64,
  },
  intel = {
    name = "intel", title = "an Intel GPU", warp = 16, banks = 16,
    sector = 64, sector_name = "line", line = 64,
    unit_warps = 112, unit_groups = 64, unit_local_kib = 128,
  },
  cpu = {
    name = "cpu", title = "a CPU", warp = 16, is_serial = true,
    sector = 64, sector_name = "line", line = 64,
  },
}

local MODELS_BY_PCI_VENDOR = { [0x10de] = "nvidia", [0x1002] = "amd", [0x8086] = "intel" }

---@param facts hmem.DeviceFacts|hmem.Device
---@return string? # nil for a GPU of another maker
function vendors.model_of(facts)
  if facts.type == "cpu" then
    return "cpu"
  end
  return MODELS_BY_PCI_VENDOR[facts.vendor_id]
end

---@param facts hmem.DeviceFacts|hmem.Device
---@return hmem.KnownDriver?
function vendors.driver_of(facts)
  for _, driver in ipairs(vendors.DRIVERS) do
    if (facts.platform or ""):find(driver.platform, 1, true) then
      return driver
    end
  end
end

---Mesa's llvmpipe counts the iterations of all of a work-item's loops together. Past this many it
---leaves every loop after one iteration, and reports no error.
---@param facts hmem.DeviceFacts|hmem.Device
---@return integer? # nil on other devices
function vendors.loop_limit(facts)
  if (facts.name or ""):find("llvmpipe", 1, true) then
    return 65535
  end
end

return vendors
