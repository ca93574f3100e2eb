-- Stores each key's value with its lifetime, unless the stored value starts with a later position.
local function position(value)
  return tonumber(string.match(value or '', '^%d+')) or 0
end

for index, key in ipairs(KEYS) do
  local value, lifetime_ms = ARGV[2 * index - 1], ARGV[2 * index]
  if position(redis.call('GETRANGE', key, 0, 19)) <= position(value) then
    redis.call('SET', key, value, 'PX', lifetime_ms)
  end
end
