-- The OpenCL drivers that the doctor can recognise while they give no device.

---@class hmem.KnownDriver
---@field name string
---@field library string the start of its file's name
---@field platform string part of its platform's name
---@field pci_vendor? string of the GPUs that it drives
---@field nodes? string[] the device files that it opens, as wildcards
---@field hidden_by? string[] variables that choose among its devices
---@field install? string
---@field advice? string for when it loads and still gives no device

---@type hmem.KnownDriver[]
return {
  {
    name = "NVIDIA",
    library = "libnvidia-opencl.so",
    platform = "NVIDIA",
    pci_vendor = "0x10de",
    nodes = { "/dev/nvidiactl", "/dev/nvidia[0-9]*", "/dev/nvidia-uvm" },
    hidden_by = { "CUDA_VISIBLE_DEVICES" },
    install = "apt install nvidia-driver nvidia-opencl-icd; start a container with --gpus all",
    advice = "see that nvidia-smi works; after a driver's update, restart the machine",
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
  },
}
