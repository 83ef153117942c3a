---@meta hmem.core
-- The types of everything that C defines, for editors and lua-language-server. It is never run.

---@alias hmem.Access "r"|"w"|"rw"|"read"|"write"|"read_write"|"discard"
---@alias hmem.Sizes integer|integer[]

---@class hmem.Object
---@field closed boolean
---@field device hmem.Device
---@field close fun(self: hmem.Object)

---@class hmem.DeviceFacts
---@field index integer
---@field host_name? string in a merged result file
---@field peaks? { bytes_per_second: number, flops_per_second: number } in a result file
---@field name string
---@field vendor string
---@field platform string
---@field driver string
---@field version string
---@field c_version string
---@field extensions string
---@field type "gpu"|"cpu"|"accelerator"
---@field opencl integer 120 for OpenCL 1.2
---@field board string the product, where `name` is only an instruction set
---@field vendor_id integer
---@field execution_units? integer of an Intel GPU
---@field clock_works? boolean known once a scenario has run on it
---@field measured_cache_bytes? integer likewise, where no table has the last cache
---@field compute_units integer
---@field clock_mhz integer
---@field float_width integer the native vector width
---@field double_width integer
---@field max_group integer
---@field global_bytes integer
---@field max_allocation integer
---@field cache_bytes integer
---@field cache_line integer
---@field local_bytes integer
---@field constant_bytes integer
---@field alignment integer of a sub-buffer, in bytes
---@field timer_resolution integer in nanoseconds
---@field compute_capability? integer NVIDIA's: 90 for Hopper
---@field unified_memory boolean
---@field images boolean
---@field out_of_order boolean
---@field device_enqueue boolean
---@field memory_kinds string[]

---@class hmem.TransferTotal
---@field count integer
---@field bytes integer
---@field time integer in nanoseconds

---@class hmem.Device: hmem.DeviceFacts, hmem.Object
---@field array fun(self: hmem.Device, type: string|hmem.Type, shape: hmem.Sizes, memory?: string): hmem.Array
---@field accessor fun(self: hmem.Device, host: hmem.Array): hmem.Array
---@field image fun(self: hmem.Device, type: string|hmem.Type, shape: hmem.Sizes, options?: { normalized?: boolean }): hmem.Image
---@field load fun(self: hmem.Device, path: string, memory?: string|hmem.LoadOptions, options?: hmem.LoadOptions): hmem.Array
---@field program fun(self: hmem.Device, spec: hmem.ProgramSpec): hmem.Program
---@field queue fun(self: hmem.Device, options?: { out_of_order?: boolean, profiling?: boolean }): hmem.Queue
---@field supports fun(self: hmem.Device, feature: string): boolean
---@field require fun(self: hmem.Device, feature: string)
---@field transfers fun(self: hmem.Device): { upload: hmem.TransferTotal, download: hmem.TransferTotal }
---@field finish fun(self: hmem.Device)

---@class hmem.Type
---@field name string
---@field size integer
---@field scalar? string of a scalar or a vector
---@field lanes? integer
---@field fields? { name: string, type: string, offset: integer }[]

---@class hmem.Order
---@field queue? hmem.Queue
---@field after? hmem.Event|hmem.Event[]

---@class hmem.CopyOptions: hmem.Order
---@field to? integer the destination's first element
---@field from? integer the source's
---@field count? integer

---@class hmem.RectangleOptions: hmem.Order
---@field to? integer[] the destination's first corner, from 1
---@field from? integer[] the source's
---@field shape? integer[] by default, all that fits both

---@class hmem.SamplerOptions
---@field filter? "nearest"|"linear"
---@field address? "clamp_to_edge"|"clamp"|"repeat"|"mirrored_repeat"
---@field normalized? boolean coordinates run from 0 to 1

---@class hmem.RandomOptions
---@field min? number
---@field max? number
---@field distribution? "uniform"|"normal"|"log_uniform"
---@field signed? boolean give each real a random sign

---@class hmem.Array: hmem.Object
---@operator len: integer
---@field bytes integer
---@field shape integer[]
---@field memory string
---@field type string
---@field element hmem.Type
---@field write fun(self: hmem.Array, values: any[]|string, first?: integer): hmem.Array
---@field read fun(self: hmem.Array, first?: integer, count?: integer): any[]
---@field tobytes fun(self: hmem.Array, first?: integer, count?: integer): string
---@field fill fun(self: hmem.Array, value: any, options?: hmem.Order): hmem.Array, hmem.Event
---@field random fun(self: hmem.Array, seed?: integer, options?: hmem.RandomOptions): hmem.Array
---@field copy fun(self: hmem.Array, source: hmem.Array|hmem.View|hmem.Image, options?: hmem.CopyOptions): hmem.Array, hmem.Event
---@field copy_rect fun(self: hmem.Array, source: hmem.Array, options?: hmem.RectangleOptions): hmem.Array, hmem.Event
---@field prefetch fun(self: hmem.Array, side?: "device"|"host", options?: hmem.Order): hmem.Array, hmem.Event
---@field advise fun(self: hmem.Array, advice: integer, options?: hmem.Order): hmem.Array, hmem.Event
---@field map fun(self: hmem.Array, mode?: hmem.Access, first?: integer, count?: integer): hmem.View
---@field access fun(self: hmem.Array, mode: hmem.Access): userdata
---@field slice fun(self: hmem.Array, first?: integer, count?: integer): hmem.Array
---@field as fun(self: hmem.Array, type: string|hmem.Type, shape?: hmem.Sizes): hmem.Array
---@field summary fun(self: hmem.Array): { min: number, max: number, sum: number }
---@field matches fun(self: hmem.Array, expected: hmem.Array|number|any[]|function, options?: hmem.MatchOptions): boolean?, string?, integer|"undecided"|nil
---@field save fun(self: hmem.Array, path: string): hmem.Array

---@class hmem.Image: hmem.Object
---@field bytes integer
---@field shape integer[]
---@field type string
---@field copy fun(self: hmem.Image, source: hmem.Array, options?: hmem.Order): hmem.Image, hmem.Event

---@class hmem.View: hmem.Object
---@operator len: integer
---@field [integer] any
---@field get fun(self: hmem.View, index: integer): any
---@field copy fun(self: hmem.View, source: hmem.Array|hmem.View, options?: hmem.CopyOptions): hmem.View, hmem.Event

---@class hmem.Program: hmem.Object
---@field kernel fun(self: hmem.Program, name: string): hmem.Kernel
---@field kernels fun(self: hmem.Program): string[]
---@field type fun(self: hmem.Program, name: string): hmem.Type
---@field log fun(self: hmem.Program): string

---@class hmem.Parameter
---@field name string
---@field type string such as "float*"
---@field space "private"|"global"|"constant"|"local"
---@field const boolean

---@class hmem.LaunchOptions: hmem.Order
---@field global hmem.Sizes
---@field group? hmem.Sizes
---@field offset? hmem.Sizes

---@class hmem.Kernel: hmem.Object
---@field name string
---@field max_group integer
---@field required_group? integer[] its reqd_work_group_size
---@field bind fun(self: hmem.Kernel, ...: any): hmem.Kernel
---@field set fun(self: hmem.Kernel, parameter: string|integer, value: any): hmem.Kernel
---@field launch fun(self: hmem.Kernel, options: hmem.LaunchOptions): hmem.Event
---@field parameters fun(self: hmem.Kernel): hmem.Parameter[]
---@field resources fun(self: hmem.Kernel, group?: integer): hmem.Resources

---@class hmem.Queue: hmem.Object
---@field finish fun(self: hmem.Queue)

---@class hmem.Event: hmem.Object
---@field wait fun(self: hmem.Event): hmem.Event
---@field done fun(self: hmem.Event): boolean
---@field seconds fun(self: hmem.Event): number
---@field times fun(self: hmem.Event): { queued: integer, submit: integer, start: integer, finish: integer }

---@class hmem.CommandBuffer
---@field replay fun(self: hmem.CommandBuffer): hmem.Event
---@field close fun(self: hmem.CommandBuffer)

---@class hmem.Process
---@field send fun(self: hmem.Process, text: string): boolean?
---@field receive fun(self: hmem.Process, milliseconds: integer): string?
---@field poll fun(self: hmem.Process): ("exit"|"signal")?, (integer|string)?
---@field interrupt fun(self: hmem.Process)
---@field close fun(self: hmem.Process)

---@class hmem.Interval one command, in nanoseconds
---@field name string
---@field activity "kernel"|"upload"|"download"|"other"
---@field queue integer
---@field bytes integer
---@field host_queued integer by the clock of core.now
---@field queued integer this and the rest by the device's clock
---@field start integer
---@field finish integer

---Not public: lua/hmem builds the API from these. The C sources describe each.
---@class hmem.core
---@field version string
---@field memory_kinds string[]
---@field methods table<string, table<string, function>> by class
---@field raise fun(kind: string, cause: string)
---@field classify fun(error: any): string?, string?
---@field public public fun(f: function): function
---@field set_library_prefix fun(prefix: string)
---@field set_seed fun(seed: integer): integer the one before
---@field cancelled fun(): boolean
---@field tally fun(samples: hmem.Array, counts: hmem.Array)
---@field link_nodes fun(pool: hmem.View, structure: string)
---@field flatten_nodes fun(pool: hmem.View, flat: hmem.View)
---@field walk_nodes fun(pool: hmem.View, structure: string, queries: hmem.View, steps: integer)
---@field touch_pages fun(view: hmem.View)
---@field live_objects fun(): integer
---@field now fun(): number
---@field set_scope fun(scope?: table): table?
---@field leave_scope fun(object: hmem.Object)
---@field list_devices fun(): (hmem.DeviceFacts|string)[]
---@field open_device fun(place: integer): hmem.Device
---@field device_facts fun(device: hmem.Device): hmem.DeviceFacts
---@field device_owned fun(device: hmem.Device): table<string, hmem.Program>
---@field builtin_type fun(name: string): hmem.Type?
---@field list_type fun(element: hmem.Type, count: integer): hmem.Type
---@field pointer_type fun(size: integer): hmem.Type
---@field struct_type fun(name: string, size: integer, fields: table[], is_union: boolean): hmem.Type
---@field set_type_resolver fun(resolver: fun(device: hmem.Device, name: string): hmem.Type)
---@field check_array fun(array: any)
---@field compare fun(array: hmem.Array, expected: any, options?: table): hmem.Mismatch?, hmem.Mismatch?
---@field check_product fun(c: hmem.Array, a: hmem.Array, b: hmem.Array, options?: table): number, integer?, integer?, number?, number?
---@field decode fun(array: hmem.Array, file: file*, stored: hmem.Type, options: table)
---@field build_program fun(device: hmem.Device, code: string, options: string, is_binary?: boolean): hmem.Program?, string?
---@field program_binary fun(program: hmem.Program): string
---@field share_program fun(program: hmem.Program): hmem.Program
---@field program_details fun(program: hmem.Program): hmem.ProgramDetails
---@field create_kernel fun(program: hmem.Program, name: string): hmem.Kernel, table
---@field kernel_usage fun(kernel: hmem.Kernel): hmem.Resources, boolean
---@field sampler fun(options?: hmem.SamplerOptions): userdata
---@field scratch fun(bytes: integer): userdata
---@field launch_batch fun(launches: hmem.SequenceLaunch[], options: table): hmem.Event
---@field command_buffer fun(launches: hmem.SequenceLaunch[], count: integer): hmem.CommandBuffer
---@field allow_children fun(kernel: hmem.Kernel)
---@field start_watch fun(device: hmem.Device)
---@field protect_inputs fun(device: hmem.Device, listed: hmem.Array[])
---@field finish_watch fun(device: hmem.Device): hmem.WatchReport
---@field find_sensors fun(device: hmem.Device): userdata?, integer|string
---@field read_clock fun(sensors: userdata): integer?, integer?
---@field read_energy fun(sensors: userdata): number?
---@field begin_sample fun(device: hmem.Device)
---@field end_sample fun(device: hmem.Device): integer, integer|false|nil, integer
---@field sample_chain fun(device: hmem.Device): hmem.Interval[]?
---@field transfers fun(device: hmem.Device): table
---@field allocated_bytes fun(device: hmem.Device): integer
---@field start_trace fun(device: hmem.Device)
---@field distrust_clock fun(device: hmem.Device)
---@field take_trace fun(device: hmem.Device): hmem.Interval[], integer
---@field terminal_width fun(file: file*): integer?
---@field sync fun(file: file*): boolean?, string?
---@field lock fun(file: file*, path: string): boolean
---@field file_kind fun(path: string): string?, integer|string
---@field set_permissions fun(path: string, permissions: integer): boolean?, string?
---@field real_path fun(path: string): string?, string?
---@field make_directory fun(path: string): boolean?, string?
---@field glob fun(pattern: string): string[]
---@field usable_cpus fun(): integer
---@field lower_priority fun(): boolean?, string?
---@field machine fun(): { host_name: string, cpus: integer, pid: integer }
---@field spawn fun(stdout_to_stderr: boolean?, program: string, ...: string): hmem.Process
---@field supervisor fun(): hmem.Process
---@field end_on_closed_pipe fun()
---@field sleep fun(milliseconds: integer)
local core = {}

return core
