-- The scalar types that are not integers.
---@type table<string, true>
return { half = true, float = true, double = true }
