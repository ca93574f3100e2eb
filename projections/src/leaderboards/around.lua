-- Returns one member of a sorted set and its neighbours within `count` ranks, highest first and with their scores. The
-- result starts with the index of the first member returned.
--
-- The member's name is the first word of the value of `field` in the hash <key>:members, followed by `field` itself.
function OWN.ZREVAROUND(key, field, count)
  local value = redis.call('HGET', key .. ':members', field)
  local index = value and redis.call('ZREVRANK', key, string.match(value, '^%S*') .. field)
  if not index then return {0, {}} end
  local first = math.max(index - count, 0)
  return {first, redis.call('ZREVRANGE', key, first, index + count, 'WITHSCORES')}
end
